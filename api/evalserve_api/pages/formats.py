"""How numbers and names are written on the pages."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from evalserve_service.kinds import KINDS
from evalserve_service.plots.complexity import value_text
from evalserve_service.plots.style import exact, percent, rounded
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import ClassResult, ModelResult, OperatingPoint

_LONGEST_CELL = 60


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


def as_json(value: Any) -> str:
    """For an attribute, where the template escapes it."""
    return to_json(value).decode()


def metric_names(entries: Iterable[ModelResult | ClassResult], field: str = "metrics") -> list[str]:
    """The metrics that any of these has, in the order of the one with the most."""
    fullest_first = sorted((getattr(entry, field) for entry in entries), key=len, reverse=True)
    return list(dict.fromkeys(name for metrics in fullest_first for name in metrics))


_WRITERS = (rounded, exact, count, p_value, words, rule, cell, indented, as_json, percent, value_text)
FILTERS = {writer.__name__: writer for writer in _WRITERS}
