"""What a question is: a section of a result, with its request fields, checks, answer, sentence, table and plots."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import polars as pl

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas.base import Request
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import Metric, ResultWarning
from evalserve_service.schemas.wording import finding, p_value
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.scope import WHOLE, Scope

Value = TypeVar("Value")


@dataclass(frozen=True)
class Case:
    """What questions are put to."""

    layout: Layout
    options: Any  # the request's, with the fields that each question has added
    table: pl.DataFrame  # of predictions, with the rows that lack an output
    frame: pl.DataFrame  # without those
    rows: Mapping[str, RowEvidence]  # each model's evidence from `frame`
    # For all rows as they are. A fit has its means over the folds here, and None for a model that has failed.
    overall: Mapping[str, Evidence | None]
    compared: Sequence[Callable[[MetricType], bool]]  # which metrics the models are compared on, in this order
    scope: Scope = WHOLE
    warnings: list[ResultWarning] = field(default_factory=list)  # a question may add some

    def of_each_model(self, name: str, answer: Callable[[RowEvidence], Value]) -> dict[str, Value]:
        return self.scope.of(name).each(self.rows, lambda model: answer(self.rows[model]))


class Labelled(NamedTuple):
    text: str
    notes: Sequence[str]  # in small print


class MetricKey(str):
    """In a table, where a report writes the metric's plain name."""


@dataclass(frozen=True)
class Section:
    """A table for the page, the report's file and its Markdown. Each row begins with its heading."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Labelled | Metric | None]]
    note: str = ""
    is_open: bool = True


class Question(ABC):
    name: ClassVar[str]  # of its field in each model's result
    leads: ClassVar[bool] = False  # its sentences come before those on the main metric
    holds: ClassVar[tuple[Any, Any]]  # that field's type, and its value where the question is not asked
    is_of_each_model: ClassVar[bool] = True  # else its field is one of the whole result
    asks: ClassVar[type[Request] | None] = None  # the fields that it adds to a request
    merges: ClassVar[bool] = False  # it takes all that it needs of the rows from evidence, and so can run in parts

    def is_asked(self, options: Any) -> bool:
        if self.asks is None:
            return True
        fields = self.asks.model_fields.items()
        return any(getattr(options, name) not in (None, field.default) for name, field in fields)

    def columns(self, options: Any) -> Mapping[str, tuple[Any, str]]:
        """Columns that it needs, which may have gaps: by name, a column's name or an array, and the pointer to that.

        `layout.asked` then says where each is in the table.
        """
        return {}

    def check(self, options: Any, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        """Refuses what cannot be answered, and gives the options that it has settled."""
        return {}

    @abstractmethod
    def answer(self, case: Case) -> Any:
        """What its field holds: for each model by its name, or for the whole result."""

    def opening(self, shown: Shown) -> Iterable[str]:
        """For the summary, before all else: that what was asked for cannot be had."""
        return ()

    def sentences(self, shown: Shown) -> Iterable[str]:
        """For the summary: what a reader who is no statistician should know of the answer."""
        return ()

    def sections(self, shown: Shown) -> Iterable[Section]:
        return ()

    def plots(self, shown: Shown) -> Iterable[Plot]:
        return ()


def estimate(value: float | None, ci: Sequence[float] | None, reason: str | None) -> Metric:
    return Metric(value=value, ci=list(ci) if ci else None, reason=reason)


def of_model(shown: Shown, model: Any, label: Labelled) -> Labelled:
    return label._replace(text=f"{model.name}: {label.text}") if len(shown.models) > 1 else label


def by_model(
    shown: Shown, name: str, heading: str, label: Callable[[Any], Labelled], usual: Sequence[str], held: str = "metrics"
) -> tuple[list[str], list[list[Any]]]:
    """Headings, and a row of metrics for each entry of each model's list. The `usual` metrics come first."""
    entries = [(model, entry) for model in shown.models for entry in getattr(model, name)]
    wanted = dict.fromkeys([*usual, *(shown.main if shown.asked.get("metrics") else ())])
    names = [metric for metric in wanted if any(metric in getattr(entry, held) for _, entry in entries)]
    rows = [[of_model(shown, model, label(entry)), *map(getattr(entry, held).get, names)] for model, entry in entries]
    return [heading, *map(MetricKey, names)], rows


def tested(shown: Shown, found: Any) -> Labelled:
    """Of a comparison or a contrast."""
    said = finding(found.difference, found.p_adjusted, shown.asked["confidence"])
    return Labelled("-" if found.p_adjusted is None else p_value(found.p_adjusted), [said])
