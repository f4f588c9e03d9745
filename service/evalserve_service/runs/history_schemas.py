"""A metric over the runs, in the order of the times that they stand for."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import StringConstraints

from evalserve_service.runs.queries import PageSize, RunChoice
from evalserve_service.schemas.base import Answer, Moment, Name, Verdict
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.results import Bounds

Change = Literal["worse", "better", "higher", "lower", "none"]


class HistoryQuery(RunChoice):
    metric: Name
    model: Name | None = None
    """By default each model of each run."""
    slice: Annotated[str, StringConstraints(pattern=":", max_length=2000), MustBe("NAME:VALUE")] | None = None
    """`NAME:VALUE`: the metric on these rows of each run. Runs that lack them are left out."""
    reference_until: Moment | None = None
    """The runs up to this time show what is usual, and each later point gets a `change`."""
    limit: PageSize = 1000
    """Runs in a page."""
    cursor: (
        Annotated[str, StringConstraints(pattern=r"^[0-9]{20}[0-9a-f]{32}$"), MustBe("the `next` of the page before")]
        | None
    ) = None
    """The `next` of the page before."""
    format: Literal["json", "vega-lite", "svg", "png"] = "json"
    """All but `json` give a plot: of the latest runs, unless there is a `cursor`."""


class HistoryPoint(Answer):
    run_id: str
    run_name: str | None
    as_of: datetime
    model: str
    n: int
    value: float | None
    ci: Bounds | None
    verdict: Verdict | None
    """That of the run's gates."""
    change: Change | None = None
    """Against the reference runs. `higher` and `lower` are for a metric with no better direction."""
    expected: Bounds | None = None
    """The band that the reference runs lead one to expect. One point outside it is a change; so are two in a row
    beyond about two thirds of it."""
    reason: str | None = None
    """Why `value` or `ci` is null or, after `reference_until`, `change` is."""


class HistoryPage(Answer):
    items: list[HistoryPoint]
    next: str | None
    """The `cursor` of the next page, or null on the last."""
