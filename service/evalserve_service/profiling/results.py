"""A dataset's profile."""

from typing import Literal

from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.datasets import ColumnInfo
from evalserve_service.tasks.catalogue import TaskName


class ValueCount(Answer):
    value: str
    count: int
    share: float
    """Of the rows that have a value, or of their weight."""
    weight: float | None = None


class Distribution(Answer):
    """Of a column's finite numbers."""

    mean: float | None
    std: float | None
    min: float
    q1: float
    median: float
    q3: float
    max: float
    edges: list[float]
    """Of the histogram's bins: one more than `counts`."""
    counts: list[int]
    weights: list[float] | None = None
    """Each bin's, if `weights` names a column. The mean, `std` and the quartiles are then weighted too."""


class ColumnProfile(ColumnInfo):
    n_distinct: int | None = None
    distribution: Distribution | None = None
    """For numbers."""
    top_values: list[ValueCount] | None = None
    """For text and booleans: the most frequent."""
    earliest: str | None = None
    """For dates."""
    latest: str | None = None


class Correlation(Answer):
    a: str
    b: str
    pearson: float
    n: int
    """The sampled rows that have both."""


class Projection(Answer):
    """The first two principal components of the standardised number columns, and k-means clusters in all of them."""

    features: list[str]
    explained_variance: list[float]
    """Each component's share."""
    loadings: list[list[float]]
    """For each component, a weight for each feature."""
    n_clusters: int
    silhouette: float | None
    """From -1 to 1. Below about 0.25 the clusters are no more than a way to cut up one cloud."""
    row: list[int]
    x: list[float]
    y: list[float]
    cluster: list[int]
    label: list[str | None] | None = None
    """The target's value, when one is named."""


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
    """How well each feature alone tells the target, best first."""


class Profile(Answer):
    n_rows: int
    n_sampled: int
    """Rows behind `correlations` and `pca`. `columns` and `class_balance` describe all rows, or the `sample`."""
    sample: str | None = None
    """Which rows stand for a large dataset in a source."""
    columns: list[ColumnProfile]
    correlations: list[Correlation]
    """The strongest, by absolute value."""
    pca: Projection | None
    """Null with fewer than two number columns that vary, or three rows."""
    target: TargetProfile | None = None
