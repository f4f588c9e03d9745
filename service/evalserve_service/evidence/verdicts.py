"""Verdicts: pass or fail when the whole interval says so, and else inconclusive."""

from collections.abc import Sequence
from typing import Any

from evalserve_service.schemas.base import Verdict
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, listed, quoted
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Gate
from evalserve_service.schemas.results import GateResult

BOUND_INSIDE = "The bound lies inside the interval. More rows would narrow it."
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


def gated_models(gate: Gate, names: Sequence[str], pointer: str) -> list[str]:
    """The models that the gate holds for. Refuses a name that is not among `names`."""
    for field, name in (("model", gate.model), ("versus", gate.versus)):
        if name is not None and name not in names:
            detail = f"No model is named {quoted(name)}.{did_you_mean(name, names)} There are: {listed(names)}."
            raise InvalidRequest(detail, f"{pointer}/{field}")
    gated = [name for name in names if gate.model in (None, name) and name != gate.versus]
    if not gated:
        raise InvalidRequest(
            "versus must name a different model from the one that the gate checks.", f"{pointer}/versus"
        )
    return gated


def needs_rows(gate: Gate) -> bool:
    """Whether a fit's folds cannot answer it one by one, so that their rows count together."""
    return gate.operating_point is not None or gate.of_class is not None


def judge(gate: Gate, model: str, value: float | None, ci: list[float] | None, reason: str | None = None) -> GateResult:
    verdict: Verdict = "inconclusive"
    if ci is not None:
        low, high = ci
        if gate.at_least is not None:
            verdict = "pass" if low >= gate.at_least else "fail" if high < gate.at_least else verdict
        elif gate.at_most is not None:
            verdict = "pass" if high <= gate.at_most else "fail" if low > gate.at_most else verdict
        if verdict == "inconclusive":
            reason = reason or BOUND_INSIDE
    return GateResult(**vars(gate) | {"model": model}, value=value, ci=ci, verdict=verdict, reason=reason)


def may_pass(gate: GateResult) -> bool:
    """Whether it passes, or would with more rows."""
    if gate.rows_needed is None or gate.value is None:
        return gate.verdict == "pass"
    return gate.value > gate.at_least if gate.at_least is not None else gate.value < (gate.at_most or 0)


def withheld(gate: GateResult, layout: Layout) -> GateResult:
    """The gate, without a verdict that the rows at hand cannot back."""
    if layout.mixed:
        return undecided(
            gate,
            f"The runs have different {' and '.join(layout.mixed)}. Send the ones that all models should be judged by "
            "with this request.",
        )
    doubt = next((model.doubt for model in layout.models if model.name == gate.model), None)
    if doubt and may_pass(gate):
        return undecided(gate, doubt)
    if layout.unscored.share and may_pass(gate):
        return undecided(
            gate,
            "Some labelled rows had no output from the model. Those rows are not stored, so the gate cannot count "
            "them at their worst. Send the predictions again. Or, if a join to the labels is meant to leave those "
            'rows out, set its how to "left".',
        )
    return gate


def undecided(gate: GateResult, reason: str) -> GateResult:
    return gate.model_copy(update={"verdict": "inconclusive", "reason": reason, "rows_needed": None})


def worst(gates: Sequence[Any]) -> Verdict | None:
    return min((gate.verdict for gate in gates), key=_WORST_FIRST.index, default=None)
