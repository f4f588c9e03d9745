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
    """A box of rectangular cuts. A row is inside if each feature is at least `lower` and below `upper`. Null means no
    limit."""

    signal_efficiency: float
    """The weighted share of the positive training rows that are inside the box."""
    background_efficiency: float
    lower: list[float | None]
    upper: list[float | None]


class Density(Answer):
    feature: str
    edges: list[float]
    densities: list[list[float]]
    """For each class in `labels`, the feature's density in each bin."""


class Rule(Answer):
    text: str
    """The rule: either a condition (1 where it holds, else 0) or a feature clipped to a range."""
    coefficient: float
    importance: float
    """The standard deviation of the rule's contribution to the prediction."""
    support: float | None
    """The share of the rows for which a condition holds."""


class Term(Answer):
    text: str
    coefficient: float | list[float]
    """The term's coefficient. A multiclass task has one for each class in `labels`."""


class Explanation(Answer):
    """What the model learned when fitted on all rows, in the original units of the data."""

    features: list[str]
    """The feature names. A text column has one feature per level, named `column=level`."""
    coefficients: list[float] | list[list[float]] | None = None
    """One coefficient per feature. A multiclass task has one such list for each class in `labels`."""
    intercept: float | list[float] | None = None
    prototypes: list[list[float]] | None = None
    """One prototype for each entry of `labels`, with a value per feature."""
    labels: list[str] | None = None
    """The class of each prototype, or of each list of coefficients."""
    relevances: list[float] | None = None
    """The relevance of each scaled feature. The relevances are the diagonal of `relevance_matrix`, and sum to 1."""
    relevance_matrix: list[list[float]] | None = None
    """The learned relevance matrix. It is left out if there are more than 200 features."""
    values: list[float] | None = None
    """In a regression: each prototype's prediction."""
    grid: list[list[int]] | None = None
    """Each prototype's row and column on the map."""
    means: list[list[float]] | None = None
    """The mean of each class in `labels`, with a value per feature."""
    boxes: list[Box] | None = None
    densities: list[Density] | None = None
    rules: list[Rule] | None = None
    """The rules, most important first. The rules and `intercept` sum to the prediction, or to the log odds."""
    terms: list[Term] | None = None
    """The model's terms. The terms and `intercept` sum to the prediction, or to the log odds."""
    n_units: int | None = None
    """The number of hidden units that the network has grown."""
