"""Requests that fit models: a cross-validation and the three curves over complexity."""

from typing import Annotated, Literal

from pydantic import Field

from evalserve_service.questions.catalogue import Asked
from evalserve_service.schemas.arrays import CellArray
from evalserve_service.schemas.base import Name, Request, Seed, Share, example
from evalserve_service.schemas.models import ParamValue, Scale
from evalserve_service.schemas.options import Columns, Questions, TargetOptions
from evalserve_service.schemas.questions import Gate, Threshold
from evalserve_service.schemas.rows import Join, Slices, Where
from evalserve_service.tasks.catalogue import TaskChoice

ParamValues = Annotated[list[ParamValue], Field(min_length=1, max_length=1000)]
Scheme = Literal[
    "kfold",
    "stratified_kfold",
    "group_kfold",
    "stratified_group_kfold",
    "leave_one_out",
    "leave_one_group_out",
    "holdout",
    "random_splits",
    "time_series",
    "predefined",
]
IntervalMethod = Literal["auto", "corrected_t"]
FitWeights = Literal["as_given", "mean_one", "balanced"]
Folds = Annotated[int, Field(ge=2, le=10**9)]
Amount = Annotated[float, Field(ge=-1e6, le=1e6)]


class Splitting(Request):
    """How the rows are split. An option that the scheme does not use is refused."""

    model_config = example(folds=5)

    scheme: Scheme | None = None
    """The splitting scheme. The default is k-fold, which is stratified for classification and keeps any `groups`
    together."""
    folds: Folds | None = None
    """The number of folds, for the k-fold schemes and `time_series`. The default is 5."""
    repeats: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """The number of repeats. The default is 1 for the k-fold schemes and 10 for `random_splits`."""
    test_size: Share | None = None
    """For `holdout` and `random_splits`: the share of rows, or of groups, to test on; 0.25 by default."""
    order_by: str | None = None
    """For `time_series`: the column that orders the rows. By default the rows are assumed to be in time order."""
    gap: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """For `time_series`: the number of rows to skip between the training and test rows. The default is 0."""
    column: str | None = None
    """For `predefined`: the column that assigns each row to a fold. The folds follow its sorted values."""
    keep_copies_together: bool = True
    """Whether duplicate rows (equal in all features) stay on the same side of each split. False lets them fall on both
    sides, as scikit-learn does."""


class InnerSplitting(Request):
    """The splits inside a training fold. Like the outer splits, they keep groups together and respect time order."""

    folds: Folds = 3


class Search(Request):
    """A grid search inside each training fold."""

    model_config = example(grid={"n_neighbors": [1, 5, 15]})

    grid: Annotated[dict[Name, ParamValues], Field(min_length=1, max_length=20)]
    """The values to try for each parameter. Write a preprocessing step's parameter as in `pca.n_components`."""
    cv: InnerSplitting = InnerSplitting()


class PreprocessStep(Request):
    type: Literal["pca", "select_k_best", "polynomial_features"]
    params: dict[Name, ParamValue] = {}


class ModelSpec(Request):
    model_config = example(type="knn", params={"n_neighbors": 5})

    name: Name | None = None
    """The model's name in the result. By default it is the model type, with a number added if the type is repeated."""
    type: Name
    """The model type. GET /v1/model-types lists the types."""
    params: dict[Name, ParamValue] = {}
    """The model's hyperparameters. GET /v1/model-types has the schema for each type."""
    scale: Scale | None = None
    """How the features are scaled. The default is `standard`, or `none` for model types that need no scaling."""
    preprocess: Annotated[list[PreprocessStep], Field(max_length=3)] = []
    """The preprocessing steps, applied in order after scaling."""
    search: Search | None = None
    calibrate: Literal["sigmoid", "isotonic"] | None = None
    """Calibrates a classifier's scores into probabilities. The calibration curve is fitted on five inner folds of each
    training fold."""


class FitOptions(TaskChoice, TargetOptions):
    """What every request that fits models takes."""

    dataset: Name | None = None
    """The id of an uploaded or built-in dataset."""
    data: dict[Name, CellArray] | None = None
    """The table itself, as columns of equal length. Send it instead of `dataset`."""
    target: str | None = None
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """The feature columns. By default these are all columns except id columns, columns with another role, and columns
    in `exclude`."""
    exclude: list[str] = []
    categorical: list[str] = []
    """The numeric features to treat as categorical."""
    weights: str | None = None
    """The column of sampling weights, used in fitting, tuning and scoring."""
    groups: str | None = None
    """The column of group ids. The rows of a group stay on the same side of every outer and inner split."""
    where: Where = {}
    """A row filter. For each column, give the list of values or the range to keep."""
    join: Join | None = None
    """Adds the columns of another dataset. The join key is not used as a feature."""
    cv: Splitting = Splitting()
    metric: Name | None = None
    """The metric used to rank, tune and compare models. The default is `roc_auc` for binary tasks, `balanced_accuracy`
    for multiclass tasks and `rmse` for regression."""
    seed: Seed = 0
    """The random seed for the splits and the models."""
    importance: bool = False
    """In a cross-validation, adds each column's permutation importance."""
    gates: Annotated[list[Gate], Field(max_length=100)] = []
    """Pass/fail bounds on metrics. A cross-validation accepts them, but a curve does not."""
    interval: IntervalMethod = "auto"
    """How confidence intervals are computed. `auto` uses the out-of-fold predictions. `corrected_t` uses the spread
    between the folds, which gives too narrow an interval when a class is rare."""
    fit_weights: FitWeights = "mean_one"
    """How the weights are scaled for each fit. `mean_one` scales them to a mean of 1. `balanced` also gives each class
    the same total weight. `as_given` leaves them unchanged, which suits weights that are row counts. Scoring always
    uses the weights as given."""


class CrossValidationRequest(Asked, Questions, FitOptions):  # type: ignore[misc]
    """Train and test models on the same splits."""

    model_config = example(
        dataset="breast_cancer",
        target="target",
        positive_label="malignant",
        models=[{"type": "logistic_regression"}, {"type": "knn", "search": {"grid": {"n_neighbors": [1, 5, 15, 45]}}}],
    )

    target: str
    """The column to predict."""
    models: Annotated[list[ModelSpec], Field(min_length=1)]
    threshold: Threshold | None = None
    """The decision threshold. A row is predicted positive when its score is at least this value. By default each model
    uses its type's own decision rule. If you give a rule, it chooses the threshold inside each training fold."""
    slices: Slices = {}
    """Maps each slice's name to a column, or to bins, time periods or a combination of columns. The metrics are also
    computed for each value of the slice. The column is still used as a feature."""
    row_ids: Columns | None = None
    """The id column, used to match these rows with the rows of other runs. For a composite id, list several columns. Id
    columns are not used as features."""


class CurveOptions(FitOptions):
    model: ModelSpec


class SweepOptions(CurveOptions):
    param: Name
    """The parameter to vary. Write a preprocessing step's parameter as in `pca.n_components`."""
    values: ParamValues
    """The parameter values to try, from the simplest model to the most complex. Any order works if evalserve knows
    which direction of the parameter is simpler."""


class ValidationCurveRequest(SweepOptions):
    """Training and test metrics as one parameter varies."""

    model_config = example(
        dataset="wine", target="target", model={"type": "knn"}, param="n_neighbors", values=[75, 45, 25, 15, 5, 1]
    )

    target: str


class LearningCurveRequest(CurveOptions):
    """Training and test metrics as the training rows grow."""

    model_config = example(dataset="diabetes", target="target", model={"type": "ridge"}, sizes=[0.1, 0.25, 0.5, 1])

    target: str
    sizes: Annotated[list[Annotated[float, Field(gt=0, le=1)]], Field(min_length=1, max_length=1000)] = [
        0.1,
        0.325,
        0.55,
        0.775,
        1.0,
    ]
    """The training set sizes, as fractions of each training fold."""


class Synthetic(Request):
    """Synthetic data: a polynomial on [-1, 1] plus uniform noise. Each round draws new noise."""

    coefficients: Annotated[list[Amount], Field(min_length=1, max_length=50)]
    """The polynomial's coefficients, starting with the constant term."""
    n_points: Annotated[int, Field(ge=2, le=100_000)] = 15
    """The number of training points, which are equally spaced."""
    noise: Annotated[Amount, Field(ge=0)] = 0.3
    """The noise amplitude. The noise is uniform between -`noise` and +`noise`."""


class BiasVarianceRequest(SweepOptions):
    """The squared error, split into bias, variance and noise, as one parameter varies."""

    model_config = example(
        synthetic={"coefficients": [0, 0, 0, 1], "n_points": 15, "noise": 0.3},
        model={"type": "polynomial"},
        param="degree",
        values=[1, 3, 7],
    )

    target: str | None = None
    """The column to predict. It is required with `dataset` or `data`."""
    synthetic: Synthetic | None = None
    """Synthetic data whose true function is known. Send it instead of a dataset."""
    rounds: Annotated[int, Field(ge=2, le=10**9)] = 200
    """The number of rounds. Each round draws new synthetic noise, or a bootstrap sample of the dataset."""
