"""Rows without a model's output count against it, as the rows that a model skips are often the hard ones.

A gate that passes is judged again on all rows, with those rows at whichever extreme is worst for it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from evalserve_service.evidence.judging import Judge
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import Selection
from evalserve_service.evidence.slices import Models, Slice
from evalserve_service.evidence.verdicts import may_pass, undecided
from evalserve_service.evidence.views import output_of, truth_of
from evalserve_service.schemas.predictions import Layout, ModelColumns
from evalserve_service.schemas.questions import Gate
from evalserve_service.schemas.results import GateResult
from evalserve_service.statistics.estimates import value_of
from evalserve_service.statistics.scope import Scope, together
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.tables.slices import matching_value
from evalserve_service.tasks.catalogue import TASKS


@dataclass(frozen=True)
class _Extremes:
    """One model's evidence for one gate, under each way of filling its gaps."""

    whole: Models
    sliced: Slice | None


class WorstCase:
    def __init__(self, layout: Layout, table: pl.DataFrame, scored: Models, judge: Judge, scope: Scope) -> None:
        """`table` has all rows, and `scored` is the evidence of those that have every output."""
        self._layout, self._scored, self._judge, self._scope = layout, scored, judge, scope.of("with unscored")
        self._table = table.filter(pl.col("weight").ne_missing(0)) if "weight" in table else table
        self._task = TASKS[layout.target.task]
        self._latest: dict[tuple[object, ...], _Extremes] = {}

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """A row whose weight is unknown has the largest, and one whose group is unknown is a group of its own."""
        frame = self._table
        if "weight" in frame:
            frame = frame.with_columns(pl.col("weight").fill_null(self._seen("weight")[1]))
        if "group" in frame:
            own = pl.len() + 1 + pl.int_range(pl.len())
            frame = frame.with_columns(pl.col("group").rank("dense").cast(pl.Int64).fill_null(own))
        return frame

    def _seen(self, column: str) -> tuple[float, float]:
        return self._scope.extremes(column, self._table[column].drop_nulls().to_numpy())[0]

    def _with_stand_ins(self, model: ModelColumns) -> pl.DataFrame:
        """Its gaps hold values that reach no further than the others."""
        lowest = together(partial(self._seen, column) for column in model.scores)
        columns = [pl.col(column).fill_null(low) for column, (low, _) in zip(model.scores, lowest, strict=True)]
        columns += [pl.col(model.predictions).fill_null(pl.col("label"))] if model.predictions else []
        return self._frame.with_columns(columns)

    def _extremes(self, name: str, gate: Gate) -> _Extremes:
        key = name, gate.metric, gate.of_class, gate.slice and gate.slice.by
        if key not in self._latest:
            self._latest = {other: each for other, each in self._latest.items() if other[1:] == key[1:]}
            whole = self._filled(name, gate)
            column = self._frame[self._layout.slices[gate.slice.by]] if gate.slice else None
            self._latest[key] = _Extremes(
                whole, None if column is None or not whole else Slice(column, whole, [gate.metric], True)
            )
        return self._latest[key]

    def _filled(self, name: str, gate: Gate) -> Models:
        model, scored, task = (
            next(each for each in self._layout.models if each.name == name),
            self._scored[name],
            self._task,
        )
        gaps = pl.any_horizontal(pl.col(*model.scores, *filter(None, [model.predictions])).is_null())
        is_unscored = self._frame.select(gaps).to_series().to_numpy()
        output = output_of(model, self._with_stand_ins(model))
        output = scored.chosen.applied_to(output) if scored.chosen else output
        predictions = task.predictions(
            truth_of(self._layout, self._frame, self._scope), output, scored.predictions.options
        )
        if gate.of_class is not None and task.class_task:
            predictions = predictions.against_rest(self._layout.target.classes.index(str(gate.of_class)))
            task = task.class_task
        by_rank, found = task.metric(gate.metric).by_rank, {}
        for number, filled in enumerate(predictions.at_extremes(is_unscored, by_rank)):
            filled = replace(filled, name=f"{filled.name}/extreme {number}{' by rank' * by_rank}")
            own = task.predictions(predictions.all_rows[0], filled, predictions.options)
            found[str(number)] = RowEvidence(own, Selection(task, [gate.metric]), scored.inference, scored.chosen)
        return found

    def _pick(self, name: str, result: GateResult, is_reference: bool, lowest: bool) -> RowEvidence:
        """The extreme at which the gate's metric is lowest, or highest. Being undefined is worse than either."""
        gate = Gate.taken_from(result)
        extremes = self._extremes(name, gate)
        found = extremes.whole
        if extremes.sliced and gate.slice:
            if not self._scope.is_whole:  # a slice is ranked with all rows
                together(partial(value_of, each.predictions, gate.metric) for each in found.values())
            value = str(matching_value(gate.slice.value, list(extremes.sliced.sizes)))
            found = extremes.sliced.against(value, gate.reference) if is_reference else extremes.sliced.part(value)
        candidates = [each.at_prevalence(result.prevalence) if result.prevalence else each for each in found.values()]
        values = together(partial(self._value, self._as_judged(gate), each) for each in candidates)
        keys = [-math.inf if value is None else value if lowest else -value for value in values]
        return candidates[keys.index(min(keys))]

    def _as_judged(self, gate: Gate) -> Gate:
        return gate.model_copy(update={"of_class": None}) if self._task.class_task else gate

    def _value(self, gate: Gate, evidence: RowEvidence) -> float | None:
        side = self._judge.side(gate, evidence)
        return None if isinstance(side, str) else value_of(side.predictions, gate.metric)

    def _on_own_rows(self, failed: GateResult) -> GateResult:
        """The rows that only other models lack may be those on which this one does well."""
        gate = Gate.taken_from(failed)
        if len(self._scored) == 1 or gate.versus or gate.contrast or not self._extremes(failed.model, gate).whole:
            return failed
        own = self._pick(failed.model, failed, False, is_floor := gate.at_least is not None)
        (worst,) = self._judge.verdicts(self._as_judged(gate), {failed.model: own})
        is_better = worst.value is not None and failed.value is not None and (worst.value > failed.value) == is_floor
        if worst.verdict == "fail" or not is_better:
            return failed
        return undecided(
            failed,
            "The metric misses the bound only because the rows that another model lacks were left out. Evaluate this "
            "model alone.",
        )

    def checked(self, result: GateResult) -> GateResult:
        if not may_pass(result):
            return self._on_own_rows(result) if result.verdict == "fail" else result
        if not self._extremes(result.model, Gate.taken_from(result)).whole:
            return undecided(result, "Some rows have no output, and their worst case cannot be computed for this task.")
        lowest = result.at_least is not None
        models = {result.model: self._pick(result.model, result, False, lowest)}
        if result.versus is not None:
            models[result.versus] = self._pick(result.versus, result, False, not lowest)
        reference = {result.model: self._pick(result.model, result, True, not lowest)} if result.contrast else None
        (worst,) = self._judge.verdicts(self._as_judged(Gate.taken_from(result)), models, reference)
        if worst.verdict == "pass":
            return result
        needed = worst.rows_needed if may_pass(worst) else None
        if result.verdict != "pass" and needed:
            return result.model_copy(update={"rows_needed": needed})
        n = self._layout.unscored.n
        then = f" The interval would then be {worst.ci[0]:.4g} to {worst.ci[1]:.4g}." if worst.ci else ""
        rows = "the 1 dropped row" if n == 1 else f"the {n:,} dropped rows"
        reason = f"The gate would not pass with {rows} counted, and any missing outputs at their worst.{then}"
        return undecided(result, reason).model_copy(update={"rows_needed": needed})
