"""The request and the result of a check for drift."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from evalserve_service.plots.plot import Shown
from evalserve_service.questions.question import Section, estimate
from evalserve_service.questions.result import ResultBase
from evalserve_service.schemas.arrays import CellArray
from evalserve_service.schemas.base import Answer, Name, Request, RunRequest, Share, Verdict, example
from evalserve_service.schemas.results import Bounds
from evalserve_service.schemas.rows import Where
from evalserve_service.schemas.wording import exact, in_a_row, p_value, rounded, with_interval


class DriftRows(Request):
    dataset: Name | None = None
    """The id of an uploaded or built-in dataset."""
    data: dict[Name, CellArray] | None = None
    """The table itself, as columns of equal length. Send it instead of `dataset`."""
    where: Where = {}
    """A row filter. For each column, give the list of values or the range to keep."""


class DriftRequest(DriftRows, RunRequest):
    """Find the columns that have drifted from a reference by more than a tolerance."""

    model_config = example(
        dataset="wine", where={"target": ["class_1"]}, reference={"dataset": "wine", "where": {"target": ["class_0"]}}
    )

    reference: DriftRows
    """The reference rows to compare with. If it has only `where`, the rows come from the same table."""
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    """The columns to compare. By default these are all columns that both tables have, except id columns and the columns
    named in `where` and `groups`."""
    categorical: list[str] = []
    """The columns whose numbers are codes without an order, such as a store's number. They are compared as text is."""
    groups: str | None = None
    """The column of group ids, for rows that are not independent (such as several rows per patient)."""
    tolerance: Share = 0.1
    """The largest distance from the reference at which a column still passes."""
    confidence: Annotated[float, Field(ge=0.5, le=0.999999)] = 0.95
    timeout_seconds: Annotated[float, Field(gt=0, le=30 * 86_400)] = 3600
    """The time limit for a queued run. The run fails after this much work; time spent waiting does not count."""


class ColumnDrift(Answer):
    name: str
    distance: float
    """The distance from the reference, from 0 to 1. It is the Kolmogorov-Smirnov distance for numbers and times, and
    the total variation distance for text."""
    ci: Bounds
    p_adjusted: float
    """The p-value for a difference of any size, Holm-adjusted across the columns."""
    psi: float
    """The population stability index."""
    verdict: Verdict


class DriftResult(ResultBase):
    task: None = None  # type: ignore[assignment]
    n_reference: int
    tolerance: float
    columns: list[ColumnDrift]
    """The result for each column, with the largest distance first."""

    def own_sentences(self, shown: Shown) -> Iterator[str]:
        failed, undecided = ([each for each in self.columns if each.verdict == one] for one in ("fail", "inconclusive"))
        limit, first = f"more than the tolerance of {exact(self.tolerance)}", (failed or undecided or self.columns)[0]
        unclear = in_a_row([each.name for each in undecided]) if undecided else None
        if failed:
            yield f"The verdict is fail: {in_a_row([each.name for each in failed])} moved by {limit}."
        elif undecided:
            yield f"The verdict is inconclusive: the rows cannot show whether {unclear} moved by {limit}."
        else:
            yield f"The verdict is pass: no column moved by {limit}."
        distance = with_interval(first.distance, first.ci, self.tolerance)
        yield f"The distance of {first.name} is {distance}, where 0 means no change and 1 means no overlap."
        if failed and undecided:
            yield f"It is not yet clear for {unclear}."

    def own_sections(self) -> Iterator[Section]:
        rows = [
            (
                each.name,
                each.verdict,
                estimate(each.distance, each.ci, None),
                rounded(each.psi),
                p_value(each.p_adjusted),
            )
            for each in self.columns
        ]
        note = f"Against {self.n_reference:,} reference rows. The p values are for any difference, however small."
        yield Section("Columns", ["Column", "Verdict", "Distance", "PSI", "Adjusted p"], rows, note)
