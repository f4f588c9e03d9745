"""The entries for the methods of particle physics, for splines, maps and growing networks, and for the boosters."""

from typing import Annotated, Literal

from pydantic import Field

from evalserve_service.models import boosters, builders, explanation, feature_wise, maps, sweeps
from evalserve_service.models.cascade import CascadeClassifier, CascadeRegressor
from evalserve_service.models.cuts import RectangularCuts
from evalserve_service.models.fisher import HMatrix
from evalserve_service.models.likelihood import ProjectiveLikelihood
from evalserve_service.models.mars import MarsClassifier, MarsRegressor
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import STOPPING, Count, Fraction, NonNegative, Param, Positive
from evalserve_service.models.rulefit import RuleFitClassifier, RuleFitRegressor


def _whole(least: int, most: int) -> object:
    return Annotated[int, Field(ge=least, le=most)]


# fmt: off
_EPOCHS = {"max_iter": Param(_whole(2, 10_000), 30, "Passes over the rows, in which the neighbourhood shrinks.")}
_BOOSTING = {
    "n_estimators": Param(Count, 100, "Rounds; all are run unless `early_stopping` is set.", "lower"),
    "subsample": Param(Fraction, 1.0, "The share of rows for each tree."),
    "colsample_bytree": Param(Fraction, 1.0, "The share of features for each tree."),
    "reg_alpha": Param(NonNegative, 0.0, "The L1 penalty on the leaves' values.", "higher"),
    "class_weight": Param(Literal["balanced"], None, "`balanced` gives each class the same total weight."),
    **STOPPING,
}

MORE_TYPES = [
    ModelType("cuts", "Rectangular cuts: the best box for each signal efficiency. The more boxes hold a row, the "
              "higher its score.", RectangularCuts, None,
              {"n_boxes": Param(_whole(1, 1000), 50, "Their signal efficiencies are spread evenly."),
               "max_bins": Param(_whole(2, 500), 50, "A feature is cut between this many quantiles.", "lower")},
              scale="none", multiclass=False, top_score_wins=False, explained_by=feature_wise.boxes,
              negative_weights="used", selects_signal=True),
    ModelType("likelihood", "The product of a smoothed density for each feature and class.", ProjectiveLikelihood, None,
              {"smoothing": Param(NonNegative, 1.0, "The kernel's width, as a multiple of the best one.", "higher")},
              scale="none", explained_by=feature_wise.densities, negative_weights="used", is_quick=True),
    ModelType("h_matrix", "Compares a row's χ² from each class's mean.", HMatrix, None, scale="none", multiclass=False,
              explained_by=explanation.means, negative_weights="used", is_quick=True),
    ModelType("rulefit", "A lasso over rules from small trees, and over the features.", RuleFitClassifier,
              RuleFitRegressor,
              {"n_trees": Param(_whole(1, 2000), 100, "The trees that the rules come from.", "lower"),
               "tree_size": Param(Annotated[float, Field(ge=2, le=16)], 4.0, "About their mean number of leaves.",
                                  "lower"),
               "alpha": Param(Positive, None, "The lasso's penalty, for a target of variance 1. By default an "
                              "information criterion chooses it.", "higher")},
              scale="none", multiclass=False, explained_by=feature_wise.rules, negative_weights="refused"),
    ModelType("mars", "A sum of hinges and their products, grown and then pruned.", MarsClassifier, MarsRegressor,
              {"degree": Param(_whole(1, 10), 1, "The most hinges in a product.", "lower"),
               "max_terms": Param(_whole(1, 1000), None, "Before pruning. By default 21, or more if wide.",
                                  "lower"),
               "penalty": Param(NonNegative, None, "What a knot costs in GCV: by default 2, or 3 with products.",
                                "higher")},
              scale="none", explained_by=feature_wise.terms, negative_weights="refused"),
    ModelType("som", "Kohonen's map. A row gets the classes' shares, or the mean, of the nearest unit's rows.",
              maps.MapClassifier, maps.MapRegressor,
              {"grid_size": Param(_whole(1, 50), 6, "The units along each side of the map.", "lower"), **_EPOCHS},
              explained_by=explanation.prototypes, negative_weights="refused"),
    ModelType("neural_gas", "As `som`, but the prototypes are tied to no grid.", maps.NeuralGasClassifier,
              maps.NeuralGasRegressor,
              {"n_prototypes": Param(_whole(1, 2500), 30, "At most one per distinct training row.", "lower"),
               **_EPOCHS},
              explained_by=explanation.prototypes, negative_weights="refused"),
    ModelType("cascade", "A network that grows unit by unit, until none helps.", CascadeClassifier, CascadeRegressor,
              {"max_units": Param(_whole(0, 1000), 10, "0 fits a linear model.", "lower"),
               "n_candidates": Param(_whole(1, 100), 8, "Units that are trained for each one that is added."),
               "alpha": Param(NonNegative, 1.0, "The strength of weight decay.", "higher")},
              explained_by=explanation.units, negative_weights="refused"),
    ModelType("xgboost", "XGBoost's trees.", builders.booster(boosters.XGBoostClassifier),
              builders.booster(boosters.XGBoostRegressor),
              {**_BOOSTING, "learning_rate": Param(Fraction, 0.3, "Scales each round's trees.", "lower"),
               "max_depth": Param(_whole(1, 64), 6, "Of each tree.", "lower"),
               "max_leaves": Param(_whole(2, 131_072), None, "Unlimited by default.", "lower"),
               "min_child_weight": Param(NonNegative, 1.0, "The least curvature of the loss in a leaf.", "higher"),
               "gamma": Param(NonNegative, 0.0, "The least gain of a split.", "higher"),
               "reg_lambda": Param(NonNegative, 1.0, "The L2 penalty on the leaves' values.", "higher"),
               "max_bin": Param(_whole(2, 65_536), 256, "Bins per feature.", "lower")},
              only_for={"class_weight": "classes"}, scale="none", sweep=("n_estimators", sweeps.over_library_rounds),
              takes_gaps=True, library="xgboost", heeds_weight_scale=builders.always),
    ModelType("lightgbm", "LightGBM's trees.", builders.booster(boosters.LightGBMClassifier),
              builders.booster(boosters.LightGBMRegressor),
              {**_BOOSTING, "learning_rate": Param(Positive, 0.1, "Scales each round's trees.", "lower"),
               "num_leaves": Param(_whole(2, 131_072), 31, "Of each tree.", "lower"),
               "max_depth": Param(Count, None, "Unlimited by default.", "lower"),
               "min_child_samples": Param(Count, 20, "The fewest rows in a leaf.", "higher"),
               "min_child_weight": Param(NonNegative, 1e-3, "The least curvature of the loss in a leaf.", "higher"),
               "min_split_gain": Param(NonNegative, 0.0, "The least gain of a split.", "higher"),
               "reg_lambda": Param(NonNegative, 0.0, "The L2 penalty on the leaves' values.", "higher"),
               "max_bin": Param(_whole(2, 65_536), 255, "Bins per feature.", "lower")},
              only_for={"class_weight": "classes"}, scale="none", sweep=("n_estimators", sweeps.over_library_rounds),
              takes_gaps=True, library="lightgbm", heeds_weight_scale=builders.lightgbm_heeds_scale),
]
# fmt: on
