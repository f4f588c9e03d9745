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
_EPOCHS = {"max_iter": Param(whole(2, 10_000), 30,
                             "The number of passes over the rows. The neighbourhood shrinks with each pass.")}

CLASSIC_TYPES = [
    ModelType("cuts",
              "Rectangular cuts: finds the best box for each signal efficiency (recall). A row scores higher the "
              "more boxes contain it.", RectangularCuts, None,
              {"n_boxes": Param(whole(1, 1000), 50,
                                "The number of boxes. Their signal efficiencies are evenly spaced."),
               "max_bins": Param(whole(2, 500), 50,
                                 "The number of quantile bins per feature. Cuts fall between bins.", "lower")},
              scale="none", multiclass=False, top_score_wins=False, explained_by=feature_wise.boxes,
              negative_weights="used", selects_signal=True),
    ModelType("likelihood", "Projective likelihood: naive Bayes with a smoothed density for each feature and class.",
              ProjectiveLikelihood, None,
              {"smoothing": Param(NonNegative, 1.0, "The kernel's bandwidth, as a multiple of the optimal bandwidth.",
                                  "higher")},
              scale="none", explained_by=feature_wise.densities, negative_weights="used", is_quick=True),
    ModelType("h_matrix", "The H-matrix discriminant: compares a row's χ² distances from the two class means.",
              HMatrix, None, scale="none", multiclass=False,
              explained_by=explanation.means, negative_weights="used", is_quick=True),
    ModelType("rulefit", "RuleFit: a lasso on the features and on rules taken from small trees.", RuleFitClassifier,
              RuleFitRegressor,
              {"n_trees": Param(whole(1, 2000), 100, "The number of trees that the rules come from.", "lower"),
               "tree_size": Param(Annotated[float, Field(ge=2, le=16)], 4.0,
                                  "The approximate mean number of leaves per tree.",
                                  "lower"),
               "alpha": Param(Positive, None, "The lasso's penalty, for a target of variance 1. By default an "
                              "information criterion chooses it.", "higher")},
              scale="none", multiclass=False, explained_by=feature_wise.rules, negative_weights="refused"),
    ModelType("mars",
              "Multivariate adaptive regression splines: a sum of hinge functions and their products, grown and then "
              "pruned.", MarsClassifier, MarsRegressor,
              {"degree": Param(whole(1, 10), 1, "The maximum number of hinge functions in a product.", "lower"),
               "max_terms": Param(whole(1, 1000), None,
                                  "The maximum number of terms before pruning. The default is 21, or more with over "
                                  "10 features.",
                                  "lower"),
               "penalty": Param(NonNegative, None,
                                "The cost of a knot in generalised cross-validation. The default is 2, or 3 with "
                                "products.",
                                "higher")},
              scale="none", explained_by=feature_wise.terms, negative_weights="refused"),
    ModelType("som",
              "Kohonen's self-organising map. It predicts the class shares, or the mean, of the nearest unit's "
              "training rows.",
              maps.MapClassifier, maps.MapRegressor,
              {"grid_size": Param(whole(1, 50), 6, "The number of units along each side of the map.",
                                  "lower"), **_EPOCHS},
              explained_by=explanation.prototypes, negative_weights="refused"),
    ModelType("neural_gas", "Neural gas: like `som`, but the prototypes are not tied to a grid.",
              maps.NeuralGasClassifier,
              maps.NeuralGasRegressor,
              {"n_prototypes": Param(whole(1, 2500), 30,
                                     "The number of prototypes, at most one per distinct training row.", "lower"),
               **_EPOCHS},
              explained_by=explanation.prototypes, negative_weights="refused"),
    ModelType("cascade",
              "Cascade-correlation: a neural network that adds hidden units one at a time, until a new unit no "
              "longer helps.", CascadeClassifier, CascadeRegressor,
              {"max_units": Param(whole(0, 1000), 10, "The maximum number of hidden units. 0 fits a linear model.",
                                  "lower"),
               "n_candidates": Param(whole(1, 100), 8,
                                     "The number of candidate units trained for each unit that is added."),
               "alpha": Param(NonNegative, 1.0, "The strength of weight decay.", "higher")},
              explained_by=explanation.units, negative_weights="refused"),
]
# fmt: on
