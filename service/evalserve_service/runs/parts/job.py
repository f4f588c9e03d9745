"""An evaluation in parts: a survey, the encoding, a check of the ids, and gathers until all is known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar, cast

import msgspec
import numpy as np
import polars as pl

from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.evaluation.rows import check_weight_sums, weight_sums
from evalserve_service.evaluation.work import Finished
from evalserve_service.evidence.views import scored
from evalserve_service.runs.parts.accept import PlanInParts
from evalserve_service.runs.parts.gathering import Gathering, Shares
from evalserve_service.runs.parts.passes import Copy, JobInPasses, Pass, Workspace
from evalserve_service.runs.parts.reading import Batch, batches_of, copied_table, pieces_of
from evalserve_service.runs.parts.row_ids import check_bucket, deal_ids
from evalserve_service.runs.parts.scopes import PARTS
from evalserve_service.runs.parts.scratch import lost
from evalserve_service.runs.parts.state import STATE, Encoded, Numbers, State
from evalserve_service.runs.parts.survey import Survey, Surveyor, encoded_batch
from evalserve_service.runs.sources.listing import Listing
from evalserve_service.runs.sources.roots import Root
from evalserve_service.runs.sources.table import SourceTable
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.tables.table import Table

Outcome = TypeVar("Outcome")

# Smaller parts share out better, but each part sends to each range, so their number grows as the root of the rows.
_USUAL_PART_ROWS, _PART_ROWS_PER_ROOT = 4_000_000, 150
_FEWEST_PART_ROWS = 100
_HEADROOM = 1.5  # for ranges that turn out larger, and for what the allocators hold on to
_USUAL_PASSES = 14  # over as many sites as there are parts


class EvaluationInParts(JobInPasses):
    def __init__(self, plan: bytes, listing: bytes, workspace: Workspace) -> None:
        self._plan, self._workspace, self._scratch = PlanInParts.model_validate_json(plan), workspace, workspace.scratch
        self._request = TableEvaluationRequest.model_validate(self._plan.request)
        self._listing: Listing | None = msgspec.msgpack.decode(listing, type=Listing | None)
        part_rows, range_rows = map(self._rows_at_once, (self._plan.bytes_per_row, self._plan.bytes_per_ranked_row))
        self._state = State(part_rows, range_rows)

    def _rows_at_once(self, bytes_per_row: int) -> int:
        wished = max(_USUAL_PART_ROWS, int(_PART_ROWS_PER_ROOT * math.sqrt(self._plan.n_rows)))
        return max(min(wished, int(self._workspace.step_bytes / _HEADROOM / bytes_per_row)), _FEWEST_PART_ROWS)

    @cached_property
    def _table(self) -> Table:
        if (listing := self._listing) is None:
            return copied_table(self._scratch)
        if listing.source not in self._workspace.sources:
            detail = f"The worker has no source {quoted(listing.source)}. Give it the same EVALSERVE_SOURCES."
            raise InvalidRequest(detail, code="source_unavailable")
        root = Root(listing.source, self._workspace.sources[listing.source])
        return SourceTable.listed(root, listing, self._plan.limits, self._state.part_rows)

    @cached_property
    def _pieces(self) -> list[list[int]]:
        return pieces_of(self._table, self._state.part_rows)

    @cached_property
    def _gathering(self) -> Gathering:
        assert self._state.settled is not None
        return Gathering(self._scratch, self._state.settled)

    @property
    def _n_buckets(self) -> int:
        return -(-self._plan.n_rows // self._state.part_rows) if self._request.row_ids else 0

    def _load_state(self) -> None:
        self._state = msgspec.msgpack.decode(self._scratch.read(STATE), type=State)

    def _batches(self, piece: int) -> Iterator[Batch]:
        return batches_of(self._table, self._pieces[piece], self._plan.columns, self._state.part_rows)

    def _survey(self, piece: int) -> Survey:
        surveyor = Surveyor(self._request, self._plan.limits)
        for batch in self._batches(piece):
            with batch.naming_origin() as frame:
                surveyor.add_rows(frame)
        return surveyor.survey()

    def _encode(self, piece: int) -> Encoded:
        plan, types = self._gathering.plan, self._gathering.no_rows.schema
        names, held, sums = list[str](), list[pl.DataFrame](), np.zeros((3, len(plan.layout.target.classes) or 1))

        def write() -> None:
            names.append(f"parts/{piece}-{len(names)}")
            part = pl.concat(held, how="diagonal_relaxed")
            self._gathering.write_part(names[-1], part.drop("row_id", strict=False))
            if "row_id" in part:
                deal_ids(self._scratch, names[-1], scored(part)["row_id"], self._n_buckets)
            held.clear()

        for batch in self._batches(piece):
            with batch.naming_origin() as frame:
                rows = encoded_batch(frame, self._request, plan.layout, types, self._plan.limits)
            if held and sum(map(len, held)) + len(rows) > self._state.part_rows:
                write()
            held += [rows] if len(rows) else []
            if "weight" in rows and len(rows := scored(rows)):
                sums += weight_sums(rows["weight"].to_numpy(), plan.layout.target, rows["label"].to_numpy())
        if held:
            write()
        return Encoded(names, Numbers.of(sums))

    def run_step(self, step: int) -> None:
        if step not in self._state.step_numbers:
            self._load_state()
        state, outcome = self._state, cast(object, None)
        if step >= state.step_numbers.stop:  # the state was written where this process cannot see it
            raise lost()
        if step < state.first_step:  # another worker has gone on
            return
        domain, place = state.steps[step - state.first_step]
        if state.stage == "gather":
            outcome = self._gathering.shares_at(state, domain, place)
        elif state.stage == "ids":
            check_bucket(self._scratch, state.parts, place)
        else:
            outcome = self._survey(place) if state.stage == "survey" else self._encode(place)
        self._scratch.write(f"pass-{state.number}/{step}", msgspec.msgpack.encode(outcome))

    def _outcomes(self, kind: type[Outcome]) -> Iterator[Outcome]:
        state, scratch = self._state, self._scratch
        for content in scratch.each(lambda step: scratch.read(f"pass-{state.number}/{step}"), state.step_numbers):
            yield msgspec.msgpack.decode(content, type=kind)

    def _advance(self) -> None:
        """From a pass whose steps are done to the next."""
        done, state = self._state, msgspec.structs.replace(self._state)
        if done.stage == "copy":
            state.stage, state.steps = "survey", [(PARTS, piece) for piece in range(len(self._pieces))]
        elif done.stage == "survey":
            surveyor, state.stage, state.steps = Surveyor(self._request, self._plan.limits), "encode", []
            for step, survey in zip(done.steps, self._outcomes(Survey), strict=True):
                surveyor.add(survey)
                state.steps += [step] if survey.witnesses else []
            state.settled = surveyor.settle(self._plan.thresholds)
        elif done.stage == "encode":
            outcomes = list(self._outcomes(Encoded))
            sums = np.sum([each.weight_sums.values for each in outcomes], axis=0)
            check_weight_sums(sums, self._gathering.plan.layout.target, "/weights")
            state.parts = [name for each in outcomes for name in each.parts]
            state.stage, state.steps = "ids", [(PARTS, bucket) for bucket in range(self._n_buckets)]
        else:
            self._gathering.plan_pass(state, self._outcomes(Shares) if done.stage == "gather" else ())
            state.stage = "gather" if state.steps else "done"
        state.number, state.first_step = done.number + 1, done.step_numbers.stop
        self._scratch.write(STATE, msgspec.msgpack.encode(state))
        self._state = state
        self._scratch.remove(f"pass-{done.number}")
        for column in done.domains - {PARTS}:
            if ranges := self._gathering.run_at(state).ranges(column):
                ranges.forget_sent()

    def _steps_left(self) -> list[int]:
        there = self._scratch.names(f"pass-{self._state.number}")
        return [step for step in self._state.step_numbers if str(step) not in there]

    def next_pass(self) -> Pass | Copy:
        if self._scratch.has(STATE):
            self._load_state()
        elif self._state.number:
            raise lost()
        if self._state.stage == "copy" and self._listing is None and not self._scratch.has(Copy.INDEX):
            return Copy(self._plan.columns, self._plan.n_rows)
        while not (left := self._steps_left()) and self._state.stage != "done":
            self._advance()
        state = self._state
        end, n_parts = state.step_numbers.stop, len(state.parts) or len(state.steps)
        return Pass(left, end - len(left), max(end + n_parts, _USUAL_PASSES * n_parts) if left else end)

    def finish(self, outcomes: Iterable[bytes]) -> Finished:
        self._load_state()
        assert self._state.settled is not None
        return replace(self._gathering.finished(self._state), request=self._state.settled.shown)
