"""A dataset's profile."""

from typing import Literal

from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.datasets import ColumnInfo
from evalserve_service.tasks.catalogue import TaskName


class ValueCount(Answer):
    value: str
    count: int
    share: float
    """This value's share of the non-missing rows, or of their total weight."""
    weight: float | None = None


class Distribution(Answer):
    """The distribution of a column's finite numbers."""

    mean: float | None
    std: float | None
    min: float
    q1: float
    median: float
    q3: float
    max: float
    edges: list[float]
    """The histogram's bin edges. There is one more edge than there are `counts`."""
    counts: list[int]
    weights: list[float] | None = None
    """The total weight in each bin, if `weights` names a column. The mean, `std` and the quartiles are then weighted
    too."""


class ColumnProfile(ColumnInfo):
    n_distinct: int | None = None
    distribution: Distribution | None = None
    """The distribution of a numeric column."""
    top_values: list[ValueCount] | None = None
    """The most frequent values of a text or boolean column."""
    earliest: str | None = None
    """The earliest value of a date column."""
    latest: str | None = None


class Correlation(Answer):
    a: str
    b: str
    pearson: float
    n: int
    """The number of sampled rows that have a value in both columns."""


class Projection(Answer):
    """The first two principal components of the standardised numeric columns. The k-means clusters are found in all
    dimensions, not only these two."""

    features: list[str]
    explained_variance: list[float]
    """The share of the variance that each component explains."""
    loadings: list[list[float]]
    """For each component, a weight for each feature."""
    n_clusters: int
    silhouette: float | None
    """The silhouette score of the clusters, from -1 to 1. Below about 0.25 the data has no real clusters."""
    row: list[int]
    x: list[float]
    y: list[float]
    cluster: list[int]
    label: list[str | None] | None = None
    """Each row's target value, if a target was named."""


class FeatureSeparation(Answer):
    feature: str
    metric: Literal["roc_auc", "roc_auc_ovo", "r2"]
    value: float | None
    reason: str | None = None


class TargetProfile(Answer):
    name: str
    task: TaskName
    class_balance: list[ValueCount] | None
    separation: list[FeatureSeparation]
    """How well each feature alone predicts the target, best first."""


class Profile(Answer):
    n_rows: int
    n_sampled: int
    """The number of rows used for `correlations` and `pca`. `columns` and `class_balance` describe all rows, or the
    `sample` if there is one."""
    sample: str | None = None
    """For a large dataset in a source: which rows were sampled for this profile."""
    columns: list[ColumnProfile]
    correlations: list[Correlation]
    """The strongest correlations, by absolute value."""
    pca: Projection | None
    """The PCA projection. Null if fewer than two numeric columns vary, or if there are fewer than three rows."""
    target: TargetProfile | None = None
