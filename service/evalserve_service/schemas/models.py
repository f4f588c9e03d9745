"""What requests and results say of a model that is fitted."""

from typing import Annotated, Literal

from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.faults import MustBe

ParamValue = Annotated[
    bool | int | float | str | list[int] | None,
    MustBe("one value: a number, text, true, false or a list of layer sizes. To try several, list them in search.grid"),
]
Scale = Literal["standard", "min_max", "robust", "quantile", "none"]


class Box(Answer):
    """A row is inside if each feature is at least `lower` and below `upper`; null is no limit."""

    signal_efficiency: float
    """The share of the positive training rows' weight that is inside."""
    background_efficiency: float
    lower: list[float | None]
    upper: list[float | None]


class Density(Answer):
    feature: str
    edges: list[float]
    densities: list[list[float]]
    """For each of `labels`, its density in each bin."""


class Rule(Answer):
    text: str
    """A condition, which counts 1 where it holds; or a feature, clipped to a range."""
    coefficient: float
    importance: float
    """The standard deviation of what it adds."""
    support: float | None
    """The share of the rows for which a condition holds."""


class Term(Answer):
    text: str
    coefficient: float | list[float]
    """In a multiclass task, one for each of `labels`."""


class Explanation(Answer):
    """From a fit on all rows, in the data's own units."""

    features: list[str]
    """A text column has one per level, named `column=level`."""
    coefficients: list[float] | list[list[float]] | None = None
    """One per feature; in a multiclass task, such a list for each of `labels`."""
    intercept: float | list[float] | None = None
    prototypes: list[list[float]] | None = None
    """A point for each of `labels`, with a value per feature."""
    labels: list[str] | None = None
    """The class of each prototype, or of each list of coefficients."""
    relevances: list[float] | None = None
    """The diagonal of `relevance_matrix`, which sums to 1. It weighs the features as they were scaled."""
    relevance_matrix: list[list[float]] | None = None
    """Left out above 200 features."""
    values: list[float] | None = None
    """In a regression: each prototype's prediction."""
    grid: list[list[int]] | None = None
    """Each prototype's row and column on the map."""
    means: list[list[float]] | None = None
    """Those of each of `labels`, with a value per feature."""
    boxes: list[Box] | None = None
    densities: list[Density] | None = None
    rules: list[Rule] | None = None
    """The most important first. With `intercept` they sum to the prediction, or to the log odds."""
    terms: list[Term] | None = None
    """These sum alike."""
    n_units: int | None = None
    """The hidden units that a network has grown."""
