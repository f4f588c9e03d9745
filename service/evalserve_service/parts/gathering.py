"""The passes over the table of predictions: which questions are open, and what one site adds to their answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

import polars as pl

from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.metrics.scope import MERGES, NotYet, Subset
from evalserve_service.parts.questions import RESULT, AtHand, topics_of
from evalserve_service.parts.scopes import PARTS, PartScope, Run, Site
from evalserve_service.parts.state import Asked, Numbers, State
from evalserve_service.parts.survey import Settled
from evalserve_service.scratch import Scratch
from evalserve_service.store.packed_tables import unpack_table
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.work import Finished

Shares = dict[str, Numbers]


class Gathering:
    def __init__(self, scratch: Scratch, settled: Settled) -> None:
        self._scratch, self.plan = scratch, EvaluationPlan.model_validate_json(settled.plan)
        self.no_rows = unpack_table(settled.no_rows)
        self._topics = [*topics_of(self.plan, self.no_rows), RESULT]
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

    def _ask(self, site: Site, asked: Iterable[Asked]) -> Iterator[Asked]:
        """Gives each one that stays open, while `site.wanted` tells what for."""
        at_hand = AtHand(self.plan, site.frame, PartScope(site))
        for number, group in groupby(asked, attrgetter("topic")):
            topic, made = self._topics[number], None
            site.wanted = set()
            with suppress(NotYet):
                made = topic.make(at_hand)
            for each in group:
                if made is None:
                    yield each
                    continue
                site.wanted = set()
                try:
                    topic.questions[each.question](made)
                except NotYet:
                    yield each

    def shares_at(self, state: State, domain: str, place: int) -> Shares:
        frame = self._part(state.parts[place]) if domain == PARTS else self.no_rows
        site = Site(self.run_at(state), frame, domain, place)
        # The first site answers even from no rows, so that every gather gets a share.
        asked = (
            each for each in state.asked[domain] if not (place and each.of_rows) or len(site.rows_of(each.of_rows))
        )
        for _ in self._ask(site, asked):
            pass
        site.close(domain in state.sends_back)
        return {key: Numbers.of(values, merge) for key, (merge, values) in site.shares.items()}

    def _open_among(self, site: Site, topics: Sequence[int]) -> tuple[dict[str, list[Asked]], bool]:
        by_domain, is_open = defaultdict(list), False
        everything = (Asked(n, i, None) for n in topics for i in range(len(self._topics[n].questions)))
        for each in self._ask(site, everything):
            subsets: dict[str, list[Subset | None]] = defaultdict(list)
            for domain, subset in site.wanted:
                subsets[domain].append(subset)
            for domain, (first, *others) in subsets.items():
                is_one_value = first and not (others or first.is_rest)
                by_domain[domain].append(Asked(each.topic, each.question, first if is_one_value else None))
            is_open = True
        return dict(by_domain), is_open

    def plan_pass(self, state: State, outcomes: Iterable[Shares]) -> None:
        """Merges the shares of one pass, and sets what the next asks, and where. It has no steps if all is known."""
        run = self.run_at(state)
        self._run, known = None, run.known
        for key, share in (item for shares in outcomes for item in shares.items()):
            known[key] = MERGES[share.merge](known[key], share.values) if key in known else share.values
        site, last = Site(run, self.no_rows), len(self._topics) - 1
        state.asked, is_open = self._open_among(site, range(last))
        if not state.asked:
            state.asked, is_open = self._open_among(site, [last])
        if is_open and not (state.asked and (not state.known or run.known.keys() - state.known.keys())):
            raise RuntimeError("A question is open, but no pass brings it further.")
        state.sends_back, state.known = site.sends_back, {key: Numbers.of(values) for key, values in run.known.items()}
        state.steps = [
            (domain, place) for domain in state.asked for place in range(len(run.ranges(domain) or state.parts))
        ]
        # To and fro, so that a pass begins with the files that the system still has in its cache.
        state.steps.sort(reverse=state.number % 2 == 1)

    def finished(self, state: State) -> Finished:
        site = Site(self.run_at(state), self.no_rows)
        return Finished(AtHand(self.plan, self.no_rows, PartScope(site)).job.result())
