"""The questions about slices: their metrics, their contrasts, and the gates on them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import polars as pl

from evalserve_service.errors import quoted
from evalserve_service.evaluation.contrasts import Gap, adjusted, contrast_result
from evalserve_service.evaluation.gates import gated_models, judge
from evalserve_service.evaluation.judging import Judge
from evalserve_service.evaluation.row_evidence import RowEvidence
from evalserve_service.evaluation.warnings import HeavyTails, has_few_events
from evalserve_service.metrics.scope import Subset
from evalserve_service.schemas.base import Label
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Contrast, Gate, SliceChoice
from evalserve_service.schemas.results import ContrastResult, GateResult, ModelResult, SliceResult
from evalserve_service.tables.slices import UNKNOWN, listed_values, matching_value

Models = Mapping[str, RowEvidence]


class Slice:
    """One slice of the rows, by its values."""

    def __init__(self, column: pl.Series, whole: Models, contrasted: list[str], with_unknown: bool = False) -> None:
        """`with_unknown` counts the rows whose value is unknown in the part of each value."""
        self._unknown = (UNKNOWN,) * with_unknown
        grouped = column.to_frame("value").with_row_index("row").group_by("value").agg("row")
        self._rows = {
            value: rows.cast(pl.Int64).to_numpy() for value, rows in zip(grouped["value"], grouped["row"], strict=True)
        }
        self._values = listed_values(grouped["value"])
        self._whole, self._contrasted, self._column = whole, contrasted, column
        self._truth = next(iter(whole.values())).predictions.all_rows[0]
        self._references: dict[Subset, Models] = {}

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of rows of each value that has any, in order."""
        sizes = self._truth.scope.gather(
            self._column.name, lambda: [len(self._rows.get(value, ())) for value in self._values]
        )
        return {value: int(size) for value, size in zip(self._values, sizes, strict=True) if size}

    def _evidence(self, subset: Subset) -> Models:
        rows = subset.rows(self._rows, len(self._column))
        truth = self._truth.take(rows, self._truth.scope.within(subset))
        return {name: each.take(rows, truth) for name, each in self._whole.items()}

    def part(self, value: str) -> Models:
        return self._evidence(Subset(self._column.name, (value, *self._unknown)))

    def against(self, value: str, reference: Sequence[Label] | None) -> Models:
        subset = Subset(
            self._column.name, tuple(map(str, reference or [value, *self._unknown])), is_rest=reference is None
        )
        if subset not in self._references:
            # The other rows are nearly the whole table, so only those of the latest value are kept.
            self._references = {key: each for key, each in self._references.items() if not key.is_rest}
            self._references[subset] = {
                name: each.only(self._contrasted) for name, each in self._evidence(subset).items()
            }
        return self._references[subset]


class SliceAnswers:
    """Adds slices and contrasts to the models' results, and gathers the gates and what to warn of."""

    def __init__(self, options: EvaluationOptions, judge: Judge, whole: Models, models: Sequence[ModelResult]) -> None:
        self._options, self._judge, self._whole, self._models = options, judge, whole, models
        self.gates: dict[int, list[GateResult]] = defaultdict(list)  # by their place in the request
        self.thin: list[str] = []
        self.tails = {name: HeavyTails(each) for name, each in whole.items()}

    def add(self, by: str, column: pl.Series, layout: Layout) -> None:
        contrasts = [each for each in self._options.contrasts if each.by == by]
        gates = {n: gate for n, gate in enumerate(self._options.gates) if gate.slice and gate.slice.by == by}
        sliced = Slice(
            column, self._whole, [each.metric for each in contrasts] + [gate.metric for gate in gates.values()]
        )
        families: dict[tuple[int, str], list[ContrastResult]] = defaultdict(list)
        judged = {number: set(judged_values(gate, sliced.sizes)) for number, gate in gates.items()}
        for value, size in sliced.sizes.items():
            self._describe(by, value, size, part := sliced.part(value))
            if len(sliced.sizes) == 1:
                self._add_without_reference(
                    by, value, contrasts, {n: each for n, each in gates.items() if each.contrast}
                )
            for number, asked in enumerate(contrasts if len(sliced.sizes) > 1 else ()):
                for name in () if value in (asked.reference or ()) else part:
                    gap = Gap(part[name], sliced.against(value, asked.reference)[name], asked.metric)
                    families[number, name].append(contrast_result(asked, value, gap))
            for number, gate in gates.items():
                if value in judged[number] and (len(sliced.sizes) > 1 or not gate.contrast):
                    reference = sliced.against(value, gate.reference) if gate.contrast else None
                    among = len(judged[number])
                    self.gates[number] += self._judge.verdicts(_on(gate, by, value), part, reference, among)
        for model in self._models:
            model.contrasts += [each for n in range(len(contrasts)) for each in adjusted(families[n, model.name])]
        # A value of which no row is left must not slip through a gate on each value.
        for number, gate in gates.items():
            for value in judged_values(gate, layout.unscored.lone_values.get(by, ())):
                names, reason = gated_models(gate, self._judge.names, ""), "None of its rows has every model's output."
                self.gates[number] += [judge(_on(gate, by, value), name, None, None, reason) for name in names]

    def _add_without_reference(
        self, by: str, value: str, contrasts: Sequence[Contrast], gates: Mapping[int, Gate]
    ) -> None:
        reason = f"All rows have the value {quoted(value)}, so there are none to set them against."
        for model in self._models:
            model.contrasts += [
                ContrastResult(by=by, value=value, metric=each.metric, difference=None, ratio=None, reason=reason)
                for each in contrasts
            ]
        for number, gate in gates.items():
            names = gated_models(gate, self._judge.names, "")
            self.gates[number] += [judge(_on(gate, by, value), name, None, None, reason) for name in names]

    def _describe(self, by: str, value: str, n: int, part: Models) -> None:
        for model in self._models:
            own = part[model.name]
            model.slices.append(
                SliceResult(by=by, value=value, n=n, threshold=own.predictions.threshold, metrics=own.metrics())
            )
            self.tails[model.name].add_slice(f"{by}={value}", own)
        if has_few_events(part[self._models[0].name].predictions):
            self.thin.append(f"{by}={value}")


def judged_values(gate: Gate, held: Iterable[str]) -> list[str]:
    assert gate.slice is not None
    asked = None if gate.slice.value is None else matching_value(gate.slice.value, held := list(held))
    return [
        value for value in held if value not in (gate.reference or ()) and (gate.slice.value is None or value == asked)
    ]


def _on(gate: Gate, by: str, value: str) -> Gate:
    """A value that the request names stays as it was written."""
    is_named = gate.slice is not None and gate.slice.value is not None
    return gate if is_named else gate.model_copy(update={"slice": SliceChoice(by=by, value=value)})
