"""How numbers and names are written on the pages."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from evalserve_service.kinds import KINDS
from evalserve_service.plots.complexity import value_text
from evalserve_service.plots.style import percent, rounded
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import ClassResult, ModelResult, OperatingPoint

_LONGEST_CELL = 60


def exact(value: float) -> str:
    """For a bound or a threshold, which a reader may copy."""
    return repr(value).removesuffix(".0")


def count(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) else rounded(value)


def p_value(value: float) -> str:
    return "< 0.0001" if value < 0.0001 else f"{value:.2g}"


def words(name: str) -> str:
    return KINDS[name].title if name in KINDS else name.replace("_", " ")


def rule(point: OperatingRule | OperatingPoint) -> str:
    return words(point.rule) if point.value is None else f"{words(point.rule)} {exact(point.value)}"


def cell(value: object) -> str:
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"


def indented(value: Any) -> str:
    return to_json(value, indent=2).decode()


def metric_names(entries: Iterable[ModelResult | ClassResult]) -> list[str]:
    """The metrics that any of these has, in the order of the one with the most."""
    fullest_first = sorted((entry.metrics for entry in entries), key=len, reverse=True)
    return list(dict.fromkeys(name for metrics in fullest_first for name in metrics))


FILTERS = {f.__name__: f for f in (rounded, exact, count, p_value, words, rule, cell, indented, percent, value_text)}
