"""A query without results scores 0 in the metrics. That must not help a gate to pass.

It would, if the query were missing from the slice that the gate judges, or if it counted against the other model.
"""

from functools import cached_property

import polars as pl

from evalserve_service.evidence.judging import Judge
from evalserve_service.evidence.slices import Models, Slice
from evalserve_service.evidence.verdicts import undecided
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Gate
from evalserve_service.schemas.results import GateResult
from evalserve_service.tables.slices import MISSING, listed_values, matching_value
from evalserve_service.tasks.catalogue import TASKS

_JUDGED = "judged"
_UNPLACED = (
    "The gate would not pass if the queries without results, whose slice is unknown, belonged to this slice. Give the "
    "slice's column in the judgements."
)


class Unanswered:
    def __init__(self, layout: Layout, frame: pl.DataFrame, rows: Models, judge: Judge) -> None:
        self._layout, self._frame, self._rows, self._judge = layout, frame, rows, judge

    @cached_property
    def _by_model(self) -> dict[str, pl.Series]:
        task = TASKS[self._layout.target.task]
        found = {model.name: task.unanswered(self._frame, model) for model in self._layout.models}
        return {name: rows for name, rows in found.items() if rows is not None and rows.any()}

    def checked(self, result: GateResult) -> GateResult:
        if result.verdict != "pass" or not (result.slice or result.versus) or not self._by_model:
            return result
        nowhere = pl.repeat(False, self._frame.height, eager=True)
        own, others = (self._by_model.get(name or "", nowhere) for name in (result.model, result.versus))
        values, value = pl.repeat(_JUDGED, len(own), eager=True), _JUDGED
        if result.slice:
            values = self._frame[self._layout.slices[result.slice.by]]
            value = str(matching_value(result.slice.value, listed_values(values)))
        values = values.cast(pl.String)
        behind, lacking = (result.versus, others & ~own) if result.at_most is None else (result.model, own & ~others)
        is_unplaced, is_a_gift = own & (values == MISSING), lacking & (values == value) & bool(result.versus)
        if not (is_unplaced | is_a_gift).any():
            return result
        values = pl.select(pl.when(is_unplaced).then(pl.lit(value)).when(~is_a_gift).then(values)).to_series()
        gate, sliced = Gate.taken_from(result), Slice(values.fill_null(f"not {value}"), self._rows, [result.metric])
        reference = sliced.against(value, gate.reference) if gate.contrast else None
        if value in sliced.sizes and self._judge.verdicts(gate, sliced.part(value), reference)[0].verdict == "pass":
            return result
        gifts = f"The gate passes only through the queries for which {behind} has no results. Check that run."
        return undecided(result, gifts if is_a_gift.any() else _UNPLACED)
