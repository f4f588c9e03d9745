"""The entries for the methods of particle physics, and for splines, maps and growing networks."""

from typing import Annotated

from pydantic import Field

from evalserve_service.models import explanation, feature_wise, maps
from evalserve_service.models.cascade import CascadeClassifier, CascadeRegressor
from evalserve_service.models.cuts import RectangularCuts
from evalserve_service.models.fisher import HMatrix
from evalserve_service.models.likelihood import ProjectiveLikelihood
from evalserve_service.models.mars import MarsClassifier, MarsRegressor
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import NonNegative, Param, Positive, whole
from evalserve_service.models.rulefit import RuleFitClassifier, RuleFitRegressor

# fmt: off
_EPOCHS = {"max_iter": Param(whole(2, 10_000), 30, "Passes over the rows, in which the neighbourhood shrinks.")}

CLASSIC_TYPES = [
    ModelType("cuts", "Rectangular cuts: the best box for each signal efficiency. The more boxes hold a row, the "
              "higher its score.", RectangularCuts, None,
              {"n_boxes": Param(whole(1, 1000), 50, "Their signal efficiencies are spread evenly."),
               "max_bins": Param(whole(2, 500), 50, "A feature is cut between this many quantiles.", "lower")},
              scale="none", multiclass=False, top_score_wins=False, explained_by=feature_wise.boxes,
              negative_weights="used", selects_signal=True),
    ModelType("likelihood", "The product of a smoothed density for each feature and class.", ProjectiveLikelihood, None,
              {"smoothing": Param(NonNegative, 1.0, "The kernel's width, as a multiple of the best one.", "higher")},
              scale="none", explained_by=feature_wise.densities, negative_weights="used", is_quick=True),
    ModelType("h_matrix", "Compares a row's χ² from each class's mean.", HMatrix, None, scale="none", multiclass=False,
              explained_by=explanation.means, negative_weights="used", is_quick=True),
    ModelType("rulefit", "A lasso over rules from small trees, and over the features.", RuleFitClassifier,
              RuleFitRegressor,
              {"n_trees": Param(whole(1, 2000), 100, "The trees that the rules come from.", "lower"),
               "tree_size": Param(Annotated[float, Field(ge=2, le=16)], 4.0, "About their mean number of leaves.",
                                  "lower"),
               "alpha": Param(Positive, None, "The lasso's penalty, for a target of variance 1. By default an "
                              "information criterion chooses it.", "higher")},
              scale="none", multiclass=False, explained_by=feature_wise.rules, negative_weights="refused"),
    ModelType("mars", "A sum of hinges and their products, grown and then pruned.", MarsClassifier, MarsRegressor,
              {"degree": Param(whole(1, 10), 1, "The most hinges in a product.", "lower"),
               "max_terms": Param(whole(1, 1000), None, "Before pruning. By default 21, or more if wide.",
                                  "lower"),
               "penalty": Param(NonNegative, None, "What a knot costs in GCV: by default 2, or 3 with products.",
                                "higher")},
              scale="none", explained_by=feature_wise.terms, negative_weights="refused"),
    ModelType("som", "Kohonen's map. A row gets the classes' shares, or the mean, of the nearest unit's rows.",
              maps.MapClassifier, maps.MapRegressor,
              {"grid_size": Param(whole(1, 50), 6, "The units along each side of the map.", "lower"), **_EPOCHS},
              explained_by=explanation.prototypes, negative_weights="refused"),
    ModelType("neural_gas", "As `som`, but the prototypes are tied to no grid.", maps.NeuralGasClassifier,
              maps.NeuralGasRegressor,
              {"n_prototypes": Param(whole(1, 2500), 30, "At most one per distinct training row.", "lower"),
               **_EPOCHS},
              explained_by=explanation.prototypes, negative_weights="refused"),
    ModelType("cascade", "A network that grows unit by unit, until none helps.", CascadeClassifier, CascadeRegressor,
              {"max_units": Param(whole(0, 1000), 10, "0 fits a linear model.", "lower"),
               "n_candidates": Param(whole(1, 100), 8, "Units that are trained for each one that is added."),
               "alpha": Param(NonNegative, 1.0, "The strength of weight decay.", "higher")},
              explained_by=explanation.units, negative_weights="refused"),
]
# fmt: on
