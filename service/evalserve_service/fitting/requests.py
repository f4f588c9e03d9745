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
    """By default k-fold: stratified for classes, and by group where there are `groups`."""
    folds: Folds | None = None
    """For the k-fold schemes and `time_series`; 5 by default."""
    repeats: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """For the k-fold schemes (1 by default) and `random_splits` (10)."""
    test_size: Share | None = None
    """For `holdout` and `random_splits`: the share of rows, or of groups, to test on; 0.25 by default."""
    order_by: str | None = None
    """For `time_series`: the column that orders the rows; by default they are in order already."""
    gap: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """For `time_series`: rows left out between training and test; 0 by default."""
    column: str | None = None
    """For `predefined`: the column whose sorted values are the folds."""
    keep_copies_together: bool = True
    """False lets rows that are equal in all features fall on both sides of a split, as scikit-learn does."""


class InnerSplitting(Request):
    """The splits inside a training fold. They keep groups whole and time in order, as the outer ones do."""

    folds: Folds = 3


class Search(Request):
    """A grid search inside each training fold."""

    model_config = example(grid={"n_neighbors": [1, 5, 15]})

    grid: Annotated[dict[Name, ParamValues], Field(min_length=1, max_length=20)]
    """Values to try for parameters of the model, or of a step, as in `pca.n_components`."""
    cv: InnerSplitting = InnerSplitting()


class PreprocessStep(Request):
    type: Literal["pca", "select_k_best", "polynomial_features"]
    params: dict[Name, ParamValue] = {}


class ModelSpec(Request):
    model_config = example(type="knn", params={"n_neighbors": 5})

    name: Name | None = None
    """By default the type, with a number if it comes twice."""
    type: Name
    """One of GET /v1/model-types."""
    params: dict[Name, ParamValue] = {}
    """GET /v1/model-types has the schema of each type's parameters."""
    scale: Scale | None = None
    """By default `standard`, or `none` for the types that need no scaling."""
    preprocess: Annotated[list[PreprocessStep], Field(max_length=3)] = []
    """Steps after scaling, in order."""
    search: Search | None = None
    calibrate: Literal["sigmoid", "isotonic"] | None = None
    """Turns a classifier's scores into probabilities, by a curve fitted on five inner folds of each training fold."""


class FitOptions(TaskChoice, TargetOptions):
    """What every request that fits models takes."""

    dataset: Name | None = None
    """The id of an uploaded or built-in dataset."""
    data: dict[Name, CellArray] | None = None
    """Columns of equal length, instead of a dataset."""
    target: str | None = None
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """By default every column that has no other role, is no identifier and is not in `exclude`."""
    exclude: list[str] = []
    categorical: list[str] = []
    """Features to take as categories, though they hold numbers."""
    weights: str | None = None
    """The column of sampling weights, used in fitting, tuning and scoring."""
    groups: str | None = None
    """The column that says which rows belong together. No split, outer or inner, parts them."""
    where: Where = {}
    """Keep only the rows whose column holds one of these values, or lies in this range."""
    join: Join | None = None
    """Its key is no feature."""
    cv: Splitting = Splitting()
    metric: Name | None = None
    """Ranks, tunes and compares: by default `roc_auc`, `balanced_accuracy` for multiclass, `rmse` for regression."""
    seed: Seed = 0
    """Seeds the splits and the models."""
    importance: bool = False
    """In a cross-validation, adds each column's permutation importance."""
    gates: Annotated[list[Gate], Field(max_length=100)] = []
    """Only for a cross-validation."""
    interval: IntervalMethod = "auto"
    """`auto` takes the intervals from the out-of-fold rows. `corrected_t` takes them from the spread between the folds,
    which is too small where a class is rare."""
    fit_weights: FitWeights = "mean_one"
    """The weights in each fit: `mean_one` scales them to a mean of 1, and `balanced` also gives each class the same
    total. `as_given` suits weights that count rows. Scoring always uses the weights as given."""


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
    """A row is called positive when its score is at least this; by default each model decides as its type does. A rule
    chooses it inside each training fold."""
    slices: Slices = {}
    """A column under a name, or bins, periods or crossed columns: the metrics are also given for each of its values.
    The column stays a feature."""
    row_ids: Columns | None = None
    """The column that pairs these rows with those of other runs, or several that do so together. It is no feature."""


class CurveOptions(FitOptions):
    model: ModelSpec


class SweepOptions(CurveOptions):
    param: Name
    """A parameter of the model, or of a step, as in `pca.n_components`."""
    values: ParamValues
    """From the simplest model to the most complex. Where the parameter's direction is known, any order will do."""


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
    """Fractions of each training fold."""


class Synthetic(Request):
    """A polynomial on [-1, 1] plus uniform noise, drawn anew each round."""

    coefficients: Annotated[list[Amount], Field(min_length=1, max_length=50)]
    """The constant first."""
    n_points: Annotated[int, Field(ge=2, le=100_000)] = 15
    """Equally spaced training points."""
    noise: Annotated[Amount, Field(ge=0)] = 0.3
    """The noise is uniform between minus and plus this."""


class BiasVarianceRequest(SweepOptions):
    """The squared error, split into bias, variance and noise, as one parameter varies."""

    model_config = example(
        synthetic={"coefficients": [0, 0, 0, 1], "n_points": 15, "noise": 0.3},
        model={"type": "polynomial"},
        param="degree",
        values=[1, 3, 7],
    )

    target: str | None = None
    """Needed with `dataset` or `data`."""
    synthetic: Synthetic | None = None
    """Data of known truth, instead of a dataset."""
    rounds: Annotated[int, Field(ge=2, le=10**9)] = 200
    """Fresh draws of the noise, or bootstrap samples of a dataset."""
