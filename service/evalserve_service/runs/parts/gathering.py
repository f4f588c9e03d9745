"""The passes over the table of predictions. Each runs the usual job: on no rows to plan it, and then at each site."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import polars as pl

from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.work import EvaluationPlan, Finished
from evalserve_service.questions.result import ResultBase
from evalserve_service.runs.parts.scopes import PARTS, PartScope, Run, Site
from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.runs.parts.state import Numbers, State
from evalserve_service.runs.parts.survey import Settled
from evalserve_service.runs.store.packed_tables import unpack_table
from evalserve_service.statistics.scope import MERGES, NotYet
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import TASKS

Shares = dict[str, Numbers]


class Gathering:
    def __init__(self, scratch: Scratch, settled: Settled) -> None:
        self._scratch, self.plan = scratch, EvaluationPlan.model_validate_json(settled.plan)
        self.no_rows = unpack_table(settled.no_rows)
        layout = self.plan.layout
        is_reweighted = self.plan.options.prevalence or TASKS[layout.target.task].class_task
        self._carried = ["weight"] * ("weight" in self.no_rows) + ["label"] * bool(is_reweighted)
        self._carried += layout.slices.values()
        self._run: Run | None = None

    def run_at(self, state: State) -> Run:
        if self._run is None or self._run.number != state.number:
            known = {key: numbers.values for key, numbers in state.known.items()}
            self._run = Run(
                self._scratch, state.number, len(state.parts), state.range_rows, self.no_rows, self._carried, known
            )
        return self._run

    def write_part(self, name: str, frame: pl.DataFrame) -> None:
        (rows,) = frame.select(pl.all().to_physical()).rechunk().to_arrow().to_batches()
        self._scratch.write_batches(name, rows.schema, [rows])

    def _part(self, name: str) -> pl.DataFrame:
        frame, slices = pl.DataFrame(self._scratch.read_batch(name)), self.plan.layout.slices.values()
        return frame.with_columns(frame[column].cat.to(self.no_rows.schema[column]) for column in slices)

    def _result_at(self, site: Site) -> ResultBase:
        return EvaluationJob(self.plan, Table.of(site.frame), PartScope(site)).result()

    def shares_at(self, state: State, domain: str, place: int) -> Shares:
        frame = self._part(state.parts[place]) if domain == PARTS else self.no_rows
        site = Site(replace(self.run_at(state), open=state.open), frame, domain, place)
        with suppress(NotYet):
            self._result_at(site)
        site.close(domain in state.sends_back)
        return {key: Numbers.of(values, merge) for key, (merge, values) in site.shares.items()}

    def plan_pass(self, state: State, outcomes: Iterable[Shares]) -> None:
        """Merges the shares of one pass, and sets what the next asks, and where. It has no steps if all is known."""
        run = self.run_at(state)
        self._run, known = None, run.known
        for key, share in (item for shares in outcomes for item in shares.items()):
            known[key] = MERGES[share.merge](known[key], share.values) if key in known else share.values
        try:
            self._result_at(site := Site(run, self.no_rows))
            state.domains = set()
        except NotYet:
            state.domains = {domain for domain, _ in site.wanted}
            if not (state.domains and (not state.known or known.keys() - state.known.keys())):
                raise RuntimeError("A question is open, but no pass brings it further.") from None
        state.open, state.sends_back = site.open, site.sends_back
        state.known = {key: Numbers.of(values) for key, values in known.items()}
        places = ((domain, range(len(run.ranges(domain) or state.parts))) for domain in state.domains)
        # To and fro, so that a pass begins with the files that the system still has in its cache.
        state.steps = sorted(
            ((domain, place) for domain, own in places for place in own), reverse=state.number % 2 == 1
        )

    def finished(self, state: State) -> Finished:
        return Finished(self._result_at(Site(self.run_at(state), self.no_rows)))
