"""The verdict, and the gate that decided it, for a summary."""

from collections.abc import Iterator

from evalserve_service.evidence.verdicts import BOUND_INSIDE
from evalserve_service.plots.plot import Shown
from evalserve_service.schemas.results import GateResult
from evalserve_service.schemas.wording import against, exact, percent, rule, with_interval


def _bound(gate: GateResult) -> float:
    return gate.at_least if gate.at_least is not None else gate.at_most or 0.0


def _closeness(gate: GateResult) -> float:
    """The distance from the bound, in widths of the interval."""
    width = gate.ci[1] - gate.ci[0] if gate.ci else 0
    return abs(gate.value - _bound(gate)) / width if width and gate.value is not None else 0


def _subject(gate: GateResult, shown: Shown) -> str:
    parts = [shown.whose(gate.model), shown.metric(gate.metric).plain_name]
    parts += [f"for the class {gate.of_class}"] * (gate.of_class is not None)
    if gate.operating_point:
        parts.append(f"at {rule(gate.operating_point.rule, gate.operating_point.value)}")
    if gate.prevalence:
        parts.append(f"with {percent(gate.prevalence)} positives" + " overall" * bool(gate.slice))
    elif shown.asked.get("prevalence") and not shown.metric(gate.metric).free_of_prevalence:
        parts.append("at the sample's share of positives")  # a result from an earlier release
    if gate.slice:
        parts.append(f"where {gate.slice.by} is {gate.slice.value}")
    if gate.contrast:
        parts.append(f"{'divided by' if gate.contrast == 'ratio' else 'minus'} that of {against(gate.reference)}")
    return " ".join(parts + [f"minus {gate.versus}'s"] * (gate.versus is not None))


def _rows_like_these(shown: Shown) -> str:
    if getattr(shown.result, "n_labelled", None):
        return "labelled rows in all"
    return "rows in all" + ", with the new ones from new groups or queries," * bool(shown.asked.get("is_grouped"))


def verdict_in_words(shown: Shown) -> Iterator[str]:
    verdict, gates = shown.result.verdict, shown.result.gates
    if not (alike := [gate for gate in gates if gate.verdict == verdict]):
        return
    gate = (max if verdict == "fail" else min)(alike, key=_closeness)
    subject, bound = _subject(gate, shown), _bound(gate)
    wanted = f"{'at most' if gate.at_least is None else 'at least'} {exact(bound)}"
    value = "undefined" if gate.value is None else with_interval(gate.value, gate.ci, bound)
    if verdict == "pass" and len(gates) > 1:
        yield f"The verdict is pass: {'both' if len(gates) == 2 else f'all {len(gates):,}'} gates hold."
        yield f"The closest is {subject}, which is {value} and must be {wanted}."
        return
    yield f"The verdict is {verdict}: {subject} is {value}, and must be {wanted}."
    if verdict == "inconclusive" and gate.reason != BOUND_INSIDE:
        yield gate.reason or ""
    elif gate.rows_needed:
        yield f"About {gate.rows_needed:,} {_rows_like_these(shown)} would probably settle it."
    elif verdict == "inconclusive":
        yield "More rows like these would hardly settle it."
    if len(alike) > 1:
        yield f"Of the {len(gates):,} gates, {len(alike):,} {'fail' if verdict == 'fail' else 'are undecided'}."
