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
    """The model to track. By default every model of every run is included."""
    slice: Annotated[str, StringConstraints(pattern=":", max_length=2000), MustBe("NAME:VALUE")] | None = None
    """A slice, written as `NAME:VALUE`. The metric is taken on that slice of each run. Runs without the slice are left
    out."""
    reference_until: Moment | None = None
    """The end of the reference period. Each later point is compared with the runs up to this time, and gets a
    `change`."""
    limit: PageSize = 1000
    """The maximum number of runs per page."""
    cursor: (
        Annotated[
            str, StringConstraints(pattern=r"^[0-9]{20}[0-9a-f]{32}$"), MustBe("the `next` value of the previous page")
        ]
        | None
    ) = None
    """The `next` value of the previous page."""
    format: Literal["json", "vega-lite", "svg", "png"] = "json"
    """Every format except `json` returns a plot. The plot shows the latest runs, unless there is a `cursor`."""


class HistoryPoint(Answer):
    run_id: str
    run_name: str | None
    as_of: datetime
    model: str
    n: int
    value: float | None
    ci: Bounds | None
    verdict: Verdict | None
    """The verdict of the run's gates."""
    change: Change | None = None
    """How the metric compares with the reference runs. `higher` and `lower` are used for a metric that has no better
    direction."""
    expected: Bounds | None = None
    """The range expected from the reference runs. One point outside the range counts as a change. So do two points in a
    row beyond about two thirds of the range."""
    reason: str | None = None
    """Why `value` or `ci` is null. After `reference_until`, it may also say why `change` is null."""


class HistoryPage(Answer):
    items: list[HistoryPoint]
    next: str | None
    """The `cursor` for the next page. Null on the last page."""
