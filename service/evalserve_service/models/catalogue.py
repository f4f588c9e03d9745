"""One entry per type of model. It drives request checks, fits, `/v1/model-types` and the tests."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import partial
from typing import Annotated, Literal

from pydantic import Field
from sklearn import dummy, ensemble, gaussian_process, linear_model, neighbors, svm, tree
from sklearn.naive_bayes import GaussianNB

from evalserve_service.models import builders, sweeps, trees
from evalserve_service.models.booster_types import BOOSTER_TYPES
from evalserve_service.models.classic_types import CLASSIC_TYPES
from evalserve_service.models.explanation import coefficients, prototypes
from evalserve_service.models.fisher import FisherDiscriminant
from evalserve_service.models.logistic import logistic_regression
from evalserve_service.models.lvq import GLVQ, GMLVQ
from evalserve_service.models.mlp import DropoutMLPClassifier, DropoutMLPRegressor
from evalserve_service.models.model_type import ModelType, ModelTypeInfo
from evalserve_service.models.parameters import (
    STOPPING,
    AtLeastTwo,
    Count,
    Fraction,
    NonNegative,
    Param,
    Positive,
    ProperFraction,
    UnitRange,
    json_schema,
    whole,
)
from evalserve_service.models.plugin_types import with_plugins
from evalserve_service.models.polynomial import PolynomialRegression
from evalserve_service.models.radius import RadiusClassifier, RadiusRegressor

Degree = whole(0, 100)
Units = Annotated[int, Field(ge=1, le=100_000)]
Penalty = Literal["none", "l2", "l1", "elasticnet"]

# fmt: off
_C = {"C": Param(Positive, 1.0, "The inverse of the regularisation strength.", "lower")}
_ALPHA = {"alpha": Param(NonNegative, 1.0, "The penalty's strength.", "higher")}
_INTERCEPT = {"fit_intercept": Param(bool, True, "Whether to fit an intercept.")}
_BALANCE = {"class_weight": Param(Literal["balanced"], None, "`balanced` gives each class the same total weight.")}
_DISTANCE = {
    "weights": Param(Literal["uniform", "distance"], "uniform", "`distance` lets nearer neighbours count for more."),
    "p": Param(Annotated[float, Field(ge=1, le=100)], 2.0,
               "The power of the Minkowski distance. 2 gives the Euclidean distance."),
}
_DESCENT = {
    "alpha": Param(Positive, 1e-4, "The penalty's strength.", "higher"),
    "l1_ratio": Param(UnitRange, 0.15, "The share of L1 in `elasticnet`."),
    "max_iter": Param(Count, 1000, "The maximum number of passes over the rows."),
    "tol": Param(NonNegative, 1e-3, "Training stops when the loss improves by less than this."),
    **_INTERCEPT, **_BALANCE,
}
_TREE = {
    "criterion": Param(Literal["gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson"], None,
                       "The split criterion. The default is `gini`, or `squared_error` in regression."),
    "max_depth": Param(Count, None, "The maximum depth of a tree. Unlimited by default.", "lower"),
    "min_samples_split": Param(AtLeastTwo | Fraction, 2,
                               "The minimum number, or share, of rows needed to split a node.",
                               "higher"),
    "min_samples_leaf": Param(Count | ProperFraction, 1, "The minimum number, or share, of rows in a leaf.", "higher"),
    "max_leaf_nodes": Param(AtLeastTwo, None, "The maximum number of leaves per tree. Unlimited by default.", "lower"),
    "max_features": Param(Literal["sqrt", "log2", "all"] | Count | Fraction, None,
                          "The number, or share, of features tried at a split. The default is all, or `sqrt` in a "
                          "forest of classifiers."),
    "ccp_alpha": Param(NonNegative, 0.0, "The strength of cost-complexity pruning.", "higher"),
    **_BALANCE,
}
_LVQ = {
    "prototypes_per_class": Param(Annotated[int, Field(ge=1, le=1000)], 1,
                                  "The number of prototypes per class, at most one per distinct training row.",
                                  "lower"),
    "activation": Param(Literal["sigmoid", "identity"], "sigmoid",
                        "The function applied to each row's relative distance."),
    "beta": Param(Positive, 2.0,
                  "The sigmoid's steepness. Higher values focus training on rows near the class boundary."),
}

_ENTRIES = [
    ModelType("baseline", "Ignores the features, and predicts the training rows' class shares or mean.",
              dummy.DummyClassifier, dummy.DummyRegressor, scale="none", is_quick=True, uses_features=False),
    ModelType("knn", "Predicts the vote, or the mean, of the k nearest training rows.",
              neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor,
              {"n_neighbors": Param(Count, 5, "The number of neighbours.", "higher"), **_DISTANCE},
              check=builders.check_neighbours, sweep=("n_neighbors", sweeps.over_neighbours), is_quick=True),
    ModelType("radius_neighbors",
              "Predicts the vote, or the mean, of the training rows within a radius. A row with no neighbours gets "
              "the baseline prediction.",
              RadiusClassifier, RadiusRegressor,
              {"radius": Param(Positive, None,
                               "The radius. By default, 90% of the training rows have five neighbours within it.",
                               "higher"),
               **_DISTANCE}),
    ModelType("nearest_centroid", "Predicts the class with the nearest mean.", neighbors.NearestCentroid, None,
              {"shrink_threshold": Param(Positive, None, "Shrinks the class means towards the overall mean.",
                                         "higher")},
              top_score_wins=False, explained_by=prototypes, is_quick=True),
    ModelType("naive_bayes", "Gaussian naive Bayes: features are independent and normal within each class.",
              GaussianNB, None,
              {"var_smoothing": Param(NonNegative, 1e-9,
                                      "The share of the largest variance that is added to every variance.",
                                      "higher")},
              scale="none", is_quick=True),
    ModelType("fisher", "Fisher's linear discriminant, with the threshold midway between the two class means.",
              FisherDiscriminant, None,
              {"shrinkage": Param(UnitRange, 0.0, "Shrinks the correlations between features towards 0.", "higher")},
              scale="none", multiclass=False, explained_by=coefficients, is_quick=True),
    ModelType("lda", "Linear discriminant analysis: Gaussian classes that share one covariance matrix.",
              builders.lda, None,
              {"shrinkage": Param(Literal["auto"] | UnitRange, None,
                                  "The shrinkage of the covariance matrix. `auto` uses the Ledoit-Wolf estimate.",
                                  "higher"),
               "solver": Param(Literal["svd", "lsqr", "eigen"], None,
                               "The solver. The default is `svd`, or `lsqr` with shrinkage.")},
              check=builders.check_lda, scale="none", explained_by=coefficients, is_quick=True),
    ModelType("qda", "Quadratic discriminant analysis: Gaussian classes, each with its own covariance matrix.",
              builders.qda, None,
              {"reg_param": Param(UnitRange, 0.01, "Shrinks each covariance towards the identity.",
                                  "higher")}, is_quick=True),
    ModelType("logistic_regression", "A linear model of the log odds.", logistic_regression, None,
              {**_C, "l1_ratio": Param(UnitRange, 0.0, "The share of L1 in the penalty: 0 is ridge, 1 is lasso."),
               "max_iter": Param(Count, 100, "The maximum number of solver iterations."),
               "tol": Param(NonNegative, 1e-4, "The solver's tolerance."), **_INTERCEPT, **_BALANCE},
              explained_by=coefficients, is_quick=True, heeds_weight_scale=builders.always),
    ModelType("perceptron", "Rosenblatt's perceptron.", builders.with_penalty(linear_model.Perceptron), None,
              {"penalty": Param(Penalty, "none", "The kind of penalty."),
               "eta0": Param(Positive, 1.0, "The learning rate."), **_DESCENT},
              explained_by=coefficients, is_quick=True, heeds_weight_scale=builders.always),
    ModelType("sgd", "A linear model fitted by stochastic gradient descent.",
              builders.with_penalty(linear_model.SGDClassifier), builders.with_penalty(linear_model.SGDRegressor),
              {"loss": Param(Literal["hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron",
                                     "squared_error", "huber", "epsilon_insensitive"], None,
                             "The loss function. The default is `hinge`, or `squared_error` in regression. "
                             "`log_loss` and `modified_huber` give probabilities."),
               "penalty": Param(Penalty, "l2", "The kind of penalty."),
               "learning_rate": Param(Literal["optimal", "constant", "invscaling", "adaptive"], None,
                                      "The learning rate schedule. The default is `optimal`, or `invscaling` in "
                                      "regression."),
               "eta0": Param(Positive, 0.01, "The initial learning rate. The schedule `optimal` ignores it."),
               **_DESCENT},
              only_for={"class_weight": "classes"}, check=builders.check_loss, top_score_wins=False,
              explained_by=coefficients, is_quick=True, heeds_weight_scale=builders.always),
    ModelType("svm", "A support vector machine. Its scores are not probabilities.", svm.SVC, svm.SVR,
              {**_C, "kernel": Param(Literal["rbf", "linear", "poly", "sigmoid"], "rbf", "The kernel."),
               "gamma": Param(Literal["scale", "auto"] | Positive, "scale",
                              "The kernel coefficient. Higher values make the kernel narrower.",
                              "lower"),
               "degree": Param(Degree, 3, "The degree of the `poly` kernel.", "lower"),
               "coef0": Param(float, 0.0, "The constant in the kernels `poly` and `sigmoid`."),
               "epsilon": Param(NonNegative, 0.1, "In regression, errors up to this size are not penalised.", "higher"),
               "max_iter": Param(Annotated[int, Field(ge=1, le=2 * 10**9)], 20_000_000,
                                 "The maximum number of solver iterations. Without a limit the solver might never "
                                 "stop."), **_BALANCE},
              only_for={"class_weight": "classes", "epsilon": "regressions"}, max_rows=200_000, top_score_wins=False,
              explained_by=coefficients, heeds_weight_scale=builders.always),
    ModelType("mlp", "A neural network with dropout, trained by Adam.",
              builders.network(DropoutMLPClassifier), builders.network(DropoutMLPRegressor),
              {"hidden_layer_sizes": Param(Annotated[list[Units], Field(max_length=20)] | Units, [100],
                                           "The number of units in each hidden layer.", "lower"),
               "activation": Param(Literal["relu", "tanh", "logistic", "identity"], "relu",
                                   "The activation function of the hidden units."),
               "alpha": Param(NonNegative, 1e-4, "The strength of weight decay.", "higher"),
               "dropout": Param(Annotated[float, Field(ge=0, lt=1)], 0.0,
                                "The share of hidden units dropped at each training step.",
                                "higher"),
               "batch_size": Param(Literal["auto"] | Count, "auto", "The number of rows per batch. `auto` is 200."),
               "learning_rate_init": Param(Positive, 1e-3, "Adam's step size."),
               "max_iter": Param(Count, 200, "The number of epochs. All are run unless `early_stopping` is set.",
                                 "lower"), **STOPPING,
               "prune": Param(Annotated[float, Field(ge=0, lt=1)], 0.0,
                              "The share of the weights to remove after training. The network is then trained again.",
                              "higher"),
               "prune_method": Param(Literal["magnitude", "brain_damage", "brain_surgeon"], "magnitude",
                                     "How the weights to prune are chosen.")},
              check=builders.check_pruning, sweep=("max_iter", sweeps.over_epochs),
              heeds_weight_scale=builders.with_alpha),
    ModelType("decision_tree", "A single decision tree.", builders.with_all_features(tree.DecisionTreeClassifier),
              builders.with_all_features(trees.TreeRegressor), _TREE,
              only_for={"class_weight": "classes"}, check=builders.check_loss, scale="none", is_quick=True),
    ModelType("random_forest", "Averages decision trees that are grown on bootstrap samples.",
              builders.with_all_features(ensemble.RandomForestClassifier),
              builders.with_all_features(trees.ForestRegressor),
              {"n_estimators": Param(Count, 100, "The number of trees.", "lower"),
               "bootstrap": Param(bool, True,
                                  "Whether each tree gets a bootstrap sample. If false, each tree uses all rows."),
               **_TREE},
              only_for={"class_weight": "classes"}, check=builders.check_loss, scale="none",
              sweep=("n_estimators", sweeps.over_trees)),
    ModelType("adaboost", "Boosted small trees. Each tree gives more weight to the rows that earlier trees got wrong.",
              builders.on_trees(ensemble.AdaBoostClassifier, tree.DecisionTreeClassifier, 1),
              builders.on_trees(ensemble.AdaBoostRegressor, trees.TreeRegressor, 3),
              {"n_estimators": Param(Count, 50, "The maximum number of trees.", "lower"),
               "learning_rate": Param(Positive, 1.0, "The factor that shrinks each tree's contribution.", "lower"),
               "max_depth": Param(Count, None,
                                  "The maximum depth of each tree. The default is 1, or 3 in regression.", "lower")},
              scale="none", sweep=("n_estimators", sweeps.over_adaboost_rounds)),
    ModelType("gradient_boosting", "Gradient-boosted trees on binned features.",
              partial(ensemble.HistGradientBoostingClassifier, early_stopping=False),
              partial(ensemble.HistGradientBoostingRegressor, early_stopping=False, tol=0),  # tol has a unit
              {"max_iter": Param(Count, 100,
                                 "The number of boosting rounds. All are run unless `early_stopping` is set.", "lower"),
               "learning_rate": Param(Positive, 0.1, "The factor that shrinks each round's trees.", "lower"),
               "max_leaf_nodes": Param(AtLeastTwo, 31, "The maximum number of leaves per tree.", "lower"),
               "max_depth": _TREE["max_depth"],
               "min_samples_leaf": Param(Count, 20, "The minimum number of rows in a leaf.", "higher"),
               "l2_regularization": Param(NonNegative, 0.0, "The L2 penalty on the leaves' values.", "higher"),
               "max_features": Param(Fraction, 1.0, "The share of features tried at a split."),
               "max_bins": Param(Annotated[int, Field(ge=2, le=255)], 255, "Bins per feature.", "lower"),
               **STOPPING, **_BALANCE},
              only_for={"class_weight": "classes"}, scale="none", sweep=("max_iter", sweeps.over_rounds),
              heeds_weight_scale=builders.boosting_heeds_scale),
    ModelType("gaussian_process", "A Gaussian process with a fixed RBF kernel.",
              builders.with_rbf_kernel(gaussian_process.GaussianProcessClassifier),
              builders.with_rbf_kernel(gaussian_process.GaussianProcessRegressor),
              {"length_scale": Param(Positive, 1.0,
                                     "The kernel's width. Try the square root of the number of features.",
                                     "higher"),
               "alpha": Param(Positive, 1e-10, "In regression, the variance of the noise.", "higher"),
               "normalize_y": Param(bool, False, "In regression, whether to standardise the target.")},
              only_for={"alpha": "regressions", "normalize_y": "regressions"}, max_rows=5_000, top_score_wins=False),
    ModelType("glvq",
              "Generalised learning vector quantisation: predicts the class of the nearest learned prototype.",
              GLVQ, None,
              {**_LVQ, "max_iter": Param(Count, 100, "The maximum number of optimiser iterations.")},
              explained_by=prototypes),
    ModelType("gmlvq", "GLVQ that also learns which features, and pairs of them, matter.", GMLVQ, None,
              {**_LVQ, "n_components": Param(Count, None, "The rank of the relevance matrix; full by default.",
                                             "lower"),
               "max_iter": Param(Count, 30,
                                 "The maximum number of optimiser iterations. Many more than the default tend to "
                                 "overfit.", "lower")},
              check=builders.check_gmlvq, explained_by=prototypes),
    # The default tolerance would drop a feature whose units are a millionth of another's.
    ModelType("linear_regression", "Ordinary least squares.", None, partial(linear_model.LinearRegression, tol=1e-13),
              _INTERCEPT, scale="none", explained_by=coefficients, is_quick=True),
    ModelType("ridge", "Least squares with a penalty on the squared coefficients.", None, linear_model.Ridge,
              {**_ALPHA, **_INTERCEPT}, explained_by=coefficients, is_quick=True,
              heeds_weight_scale=builders.with_alpha),
    ModelType("lasso", "Least squares with an L1 penalty, which sets some coefficients to 0.", None, linear_model.Lasso,
              {**_ALPHA, "max_iter": Param(Count, 1000, "The maximum number of passes over the features."),
               "tol": Param(NonNegative, 1e-4, "The solver's tolerance."), **_INTERCEPT},
              explained_by=coefficients, is_quick=True),
    ModelType("polynomial", "Least squares on all products of the features up to a degree.", None, PolynomialRegression,
              {"degree": Param(Degree, 2, "The polynomial's degree. 0 fits a constant.", "lower"),
               "alpha": Param(NonNegative, 0.0, "The strength of the ridge penalty.", "higher")},
              check=builders.check_polynomial, scale="none", explained_by=coefficients, is_quick=True,
              heeds_weight_scale=builders.with_alpha),
    ModelType("column", "A column that already holds scores or predictions, scored on the same folds.",
              builders.ColumnClassifier, builders.ColumnRegressor,
              {"column": Param(str, None, "The column's name (required). The column is then not used as a feature."),
               "threshold": Param(float, None,
                                  "The decision threshold. The default is 0.5 if all scores lie in [0, 1], and 0 "
                                  "otherwise."),
               "score_type": Param(Literal["probability", "percent", "score"], None,
                                   "The kind of scores. By default it is inferred from their range.")},
              only_for={"threshold": "classes", "score_type": "classes"}, scale="none", multiclass=False,
              top_score_wins=False, is_quick=True, uses_features=False),
]
# fmt: on

MODEL_TYPES = with_plugins([*_ENTRIES, *CLASSIC_TYPES, *BOOSTER_TYPES])
# The library sets these for the time of one call, with its caller's estimators among them.
known_types: ContextVar[Mapping[str, ModelType]] = ContextVar("known_types", default=MODEL_TYPES)


def model_types() -> list[ModelTypeInfo]:
    return [
        ModelTypeInfo(
            type=entry.name,
            description=entry.description,
            tasks=entry.tasks,
            params=json_schema(entry.params),
            scale=entry.scale,
            uses_weights=entry.uses_weights,
            max_rows=entry.max_rows,
        )
        for entry in MODEL_TYPES.values()
    ]
