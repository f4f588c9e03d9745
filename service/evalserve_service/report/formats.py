"""How numbers and names are written on the pages."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from evalserve_service.kinds import KINDS
from evalserve_service.questions.classes import ClassResult
from evalserve_service.questions.question import MetricKey
from evalserve_service.questions.result import ModelResult
from evalserve_service.schemas.wording import (
    capitalized,
    count,
    exact,
    moment,
    p_value,
    percent,
    rounded,
    sentences,
    value_text,
)

_LONGEST_CELL = 60


def words(name: str) -> str:
    return KINDS[name].title if name in KINDS else name.replace("_", " ")


def cell(value: object) -> str:
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"


def indented(value: Any) -> str:
    return to_json(value, indent=2).decode()


def as_json(value: Any) -> str:
    """For an attribute, where the template escapes it."""
    return to_json(value).decode()


def metric_names(entries: Iterable[ModelResult | ClassResult], field: str = "metrics") -> list[MetricKey]:
    """The metrics that any of these has, in the order of the one with the most."""
    fullest_first = sorted((getattr(entry, field) for entry in entries), key=len, reverse=True)
    return list(dict.fromkeys(MetricKey(name) for metrics in fullest_first for name in metrics))


_WRITERS = (
    rounded,
    exact,
    count,
    p_value,
    words,
    cell,
    indented,
    as_json,
    percent,
    value_text,
    capitalized,
    moment,
    sentences,
)
FILTERS = {writer.__name__: writer for writer in _WRITERS}
