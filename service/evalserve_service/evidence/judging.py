"""Decides a gate for each model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.evidence.gaps import Gap
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.verdicts import gated_models, judge, undecided
from evalserve_service.schemas.questions import Gate
from evalserve_service.schemas.results import GateResult
from evalserve_service.statistics.intervals import Bounds, critical_value
from evalserve_service.statistics.operating import Rule
from evalserve_service.statistics.power import rows_needed, std_error_of

Models = Mapping[str, Evidence | None]  # None for a model that could not be fitted


def _is_at_its_floor(gate: Gate, evidence: Evidence) -> bool:
    chosen = evidence.chosen if isinstance(evidence, RowEvidence) else None
    is_of_all_rows = not (gate.versus or gate.slice)
    return is_of_all_rows and bool(chosen and chosen.rule == Rule(f"{gate.metric}_at_least", gate.at_least))


@dataclass(frozen=True)
class Judge:
    names: Sequence[str]
    classes: Sequence[str]
    confidence: float
    n_rows: int

    def verdicts(self, gate: Gate, models: Models, reference: Models | None = None, among: int = 1) -> list[GateResult]:
        """`reference` is the evidence that a contrast is against. The gate judges `among` values of a slice in all."""
        found = []
        for name in gated_models(gate, self.names, "/gates"):
            mine = self.side(gate, models.get(name))
            other = (reference or {}).get(name) if gate.contrast else models.get(gate.versus or "")
            theirs = self.side(gate, other) if gate.contrast or gate.versus else None
            if isinstance(mine, str) or isinstance(theirs, str):
                found.append(judge(gate, name, None, None, mine if isinstance(mine, str) else str(theirs)))
            else:
                found.append(self._decided(gate, name, mine, theirs, among))
        return found

    def side(self, gate: Gate, evidence: Evidence | None) -> Evidence | str:
        """The evidence that the gate is about, or why there is none."""
        if evidence is None:
            return "A model that this gate needs could not be fitted."
        if isinstance(evidence, RowEvidence) and evidence.prevalence and not evidence.predictions.fewest_units:
            return "These rows hold only one class, so they say nothing of the slice at the request's prevalence."
        if gate.operating_point and isinstance(evidence, RowEvidence):
            cut = evidence.cut(gate.operating_point)
            return replace(cut, inference=cut.inference.for_gates()) if cut else evidence.no_cut
        if gate.of_class is not None and isinstance(evidence, RowEvidence):
            return evidence.of_class(self.classes.index(str(gate.of_class)), gate.metric)
        return evidence

    def _decided(self, gate: Gate, name: str, mine: Evidence, theirs: Evidence | None, among: int) -> GateResult:
        gap = Gap(mine, theirs, gate.metric, for_gate=True) if gate.contrast and theirs else None
        if gap and (kind := gate.contrast):
            ci = gap.interval(kind)
            result = judge(gate, name, gap.value(kind), ci and list(ci), gap.reason(kind))
        else:
            result = judge(gate, name, *mine.gated(gate.metric, theirs))
        if result.verdict == "inconclusive" and result.ci and _is_at_its_floor(gate, mine):
            result.reason = (
                f"The rule picks the threshold at which {gate.metric} just meets this bound, so more rows would not "
                'settle it. To guarantee the floor, add "bound": "lower_ci" to the rule in place of this gate.'
            )
        elif result.verdict == "inconclusive" and result.value is not None and result.ci:
            bound = gate.at_least if gate.at_least is not None else gate.at_most or 0.0
            usual = self._usual_interval(gate, mine, theirs) or result.ci
            std_error = std_error_of(result.value, usual, self.confidence)
            result.rows_needed = rows_needed(self.n_rows, result.value, result.ci, bound, std_error, self.confidence)
        if result.verdict == "fail" and among > 1:
            # To pass, each value must; so only a failure gets likelier with their number (Berger 1982; Bonferroni).
            wider = self._at(1 - (1 - self.confidence) / among, gate, result, mine, gap)
            if judge(gate, name, result.value, wider and list(wider)).verdict != "fail":
                result = undecided(
                    result, f"The metric misses the bound, but with {among:,} slice values checked, that may be chance."
                )
        if mine.selection.task.metric(gate.metric).needs != "labels":
            return result
        result.threshold = mine.predictions.threshold
        if any(side.no_threshold for side in (mine, theirs) if side):
            return undecided(result, "No threshold meets the rule, so the model flags nothing on some or all rows.")
        return result

    def _usual_interval(self, gate: Gate, mine: Evidence, theirs: Evidence | None) -> Sequence[float] | None:
        """With as little room for unseen rows as is to be had."""
        if theirs and gate.contrast:
            return Gap(mine, theirs, gate.metric).interval(gate.contrast)
        if theirs:
            return mine.minus(theirs, gate.metric).ci
        found, z = mine.metric(gate.metric), critical_value(self.confidence)
        if found.std_error is None or found.value is None:
            return found.ci
        return found.value - z * found.std_error, found.value + z * found.std_error

    def _at(self, confidence: float, gate: Gate, result: GateResult, mine: Evidence, gap: Gap | None) -> Bounds | None:
        if gap and gate.contrast:
            return gap.interval(gate.contrast, confidence)
        if gate.versus is None:
            return mine.bounds_at(gate.metric, confidence)
        assert result.value is not None
        assert result.ci is not None
        factor = critical_value(confidence) / critical_value(self.confidence)
        low, high = (result.value + factor * (end - result.value) for end in result.ci)
        return low, high
