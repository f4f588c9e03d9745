"""Each column's distance and verdict, and their plot."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from evalserve_service.drift.accept import DriftPlan
from evalserve_service.drift.schemas import ColumnDrift, DriftResult
from evalserve_service.evaluation.summary import summary
from evalserve_service.evaluation.work import Finished, Job
from evalserve_service.evidence.verdicts import worst
from evalserve_service.plots.intervals import MOST_LINES, Estimate, interval_chart
from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.schemas.base import Verdict
from evalserve_service.schemas.wording import exact, percent
from evalserve_service.statistics.budget import check_budget
from evalserve_service.statistics.distances import Distance, Side
from evalserve_service.statistics.paired import holm
from evalserve_service.tables.table import Table


class DriftJob(Job):
    def __init__(self, plan: DriftPlan, table: Table) -> None:
        self.plan, self.frame = plan, table.read()

    def _distance(self, column: pl.Series) -> Distance:
        ranks, n, is_ordered = column.rank("dense").cast(pl.Int64), self.plan.n, column.dtype != pl.String
        bins = ranks.fill_null(n_bins := ranks.fill_null(0).to_numpy().max() + 1).to_numpy() - 1
        groups = self.frame["group"].to_numpy() if "group" in self.frame else None
        ours, theirs = (
            Side.of(bins[rows], int(n_bins), None if groups is None else groups[rows], is_ordered)
            for rows in (slice(n), slice(n, None))
        )
        return Distance(ours, theirs, is_ordered)

    def _column(self, place: int) -> ColumnDrift:
        check_budget()
        plan, found = self.plan, self._distance(self.frame[f"x{place}"])
        ci = found.interval(confidence := plan.options.confidence)
        # All columns must pass, so only a failure gets likelier with their number (Berger 1982; Bonferroni).
        least, _ = found.interval(1 - (1 - confidence) / len(plan.columns))
        verdict: Verdict = "fail" if least > plan.tolerance else "pass" if ci[1] <= plan.tolerance else "inconclusive"
        return ColumnDrift(
            name=plan.columns[place],
            distance=found.value,
            ci=list(ci),
            p_adjusted=found.p_value,
            psi=found.psi,
            verdict=verdict,
        )

    def finish(self, outcomes: Iterable[bytes]) -> Finished:
        plan = self.plan
        columns = sorted(map(self._column, range(len(plan.columns))), key=lambda each: -each.distance)
        for column, adjusted in zip(columns, holm([each.p_adjusted for each in columns]), strict=True):
            column.p_adjusted = adjusted or 0.0
        result = DriftResult(
            n=plan.n,
            n_reference=self.frame.height - plan.n,
            tolerance=plan.tolerance,
            columns=columns,
            verdict=worst(columns),
            warnings=plan.warnings,
        )
        result.summary = summary(result, vars(plan.options))
        return Finished(result)


def plots(result: DriftResult, asked: Mapping[str, Any]) -> Iterator[Plot]:
    def draw() -> Spec:
        estimates = [Estimate(each.name, each.distance, each.ci, each.verdict) for each in result.columns[:MOST_LINES]]
        note = f"Bars: {percent(asked['confidence'])} intervals. Dashed: the tolerance, {exact(result.tolerance)}."
        cut = f"The {MOST_LINES} farthest of {len(result.columns):,}." if len(result.columns) > MOST_LINES else None
        return interval_chart(estimates, "Distance from the reference", "Column", note, cut, mark_at=result.tolerance)

    yield Plot(
        "drift", "Drift", "A column fails if the whole interval of its distance is beyond the dashed line.", draw
    )
