"""Where a model does worse. Slices are sought on one part of the rows, and tested and measured on the other."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import islice
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, TypeAdapter, field_serializer

from evalserve_service.evidence.gaps import Gap
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import metric_key
from evalserve_service.plots.intervals import Estimate, interval_chart, metric_title
from evalserve_service.plots.parts import WIDE
from evalserve_service.plots.plot import Plot, Shown, Spec
from evalserve_service.questions.question import Case, Labelled, MetricKey, Question, Section, estimate, of_model
from evalserve_service.schemas.arrays import CellArray
from evalserve_service.schemas.base import Answer, Name, Request
from evalserve_service.schemas.errors import InvalidRequest, pointer_to, quoted
from evalserve_service.schemas.predictions import IS_LABELLED, Layout
from evalserve_service.schemas.results import Bounds
from evalserve_service.schemas.wording import count, p_value, rounded, with_interval
from evalserve_service.statistics.arrays import Bools, Ints
from evalserve_service.statistics.estimates import quietly, statistic_of, value_of
from evalserve_service.statistics.intervals import p_value_of
from evalserve_service.statistics.paired import holm
from evalserve_service.statistics.rows import Truth
from evalserve_service.statistics.subgroups import Choices, subgroups
from evalserve_service.tables.conditions import Binned, binned
from evalserve_service.tasks.catalogue import TASKS

_MOST_COLUMNS, _MOST_CANDIDATES, _MOST_ROWS_SEARCHED = 50, 5, 150_000
_SIZE = Field(min_length=1, max_length=_MOST_COLUMNS)
_Names = Annotated[list[str], _SIZE]
_Arrays = Annotated[dict[Name, CellArray], _SIZE]


@cache
def _adapter(for_arrays: bool) -> TypeAdapter[Any]:
    return TypeAdapter(_Arrays) if for_arrays else TypeAdapter(_Names)


def _names_or_arrays(given: Any) -> Any:
    """A union would complain once for each of its sides."""
    return _adapter(isinstance(given, dict)).validate_python(given)


class FindSlices(Request):
    columns: Annotated[Any, BeforeValidator(_names_or_arrays, json_schema_input_type=_Names | _Arrays)]
    """The columns to search for weak slices. With arrays, send an object that maps each name to one value per row."""
    metric: Name | None = None
    """The metric that slices are judged by. The default is the task's per-row loss, such as `brier` or `mae`."""

    @field_serializer("columns")
    def _without_values(self, columns: Any) -> list[str]:
        return list(columns)


class _Asks(Request):
    find_slices: FindSlices | None = None
    """Searches for slices on which a model does worse. Each slice is defined by one or two columns."""


class WeakSlice(Answer):
    where: dict[str, Any]
    """The slice's conditions, in the form of a request's `where`. Null stands for a missing value."""
    description: str
    n: int
    """The total number of rows in the slice. The slice's other numbers come from held-out rows that the search did not
    see."""
    metric: str
    value: float
    ci: Bounds
    rest: float
    """The metric on the rows outside the slice."""
    p_adjusted: float
    """The p-value, Holm-adjusted across all tested slices of all models."""


def _is_the_outcome(column: pl.Series, frame: pl.DataFrame, layout: Layout) -> bool:
    has_labels = "labels" in TASKS[layout.target.task].needs
    frame = frame.with_columns(column).filter(IS_LABELLED if IS_LABELLED in frame else True)
    for outcome in ["label"] if has_labels else [model.scores[0] for model in layout.models]:
        if frame[outcome].dtype.is_nested():
            continue
        # Most columns can be ruled out on a few rows.
        for pairs in (frame.select(outcome, column.name).head(1000), frame.select(outcome, column.name)):
            ours, theirs = pairs.get_columns()
            is_equal = theirs.dtype.is_numeric() and (ours == theirs).all()
            if not (is_equal or pairs.n_unique() == ours.n_unique() == theirs.n_unique() <= pairs.height / 10):
                break
        else:
            if ours.n_unique() > 1:
                return True
    return False


def _halves(truth: Truth, seed: int) -> tuple[Ints, Ints]:
    """The rows to search, and the others. Groups and queries stay whole."""
    units, n = truth.queries if truth.groups is None else truth.groups, len(truth.values)
    places = np.random.default_rng(seed).permutation(n if units is None else int(units.max()) + 1)
    is_searched = (places if units is None else places[units]) < len(places) * min(0.5, _MOST_ROWS_SEARCHED / n)
    return np.flatnonzero(is_searched), np.flatnonzero(~is_searched)


def _choices(column: Binned, rows: Ints) -> Choices:
    bins = np.arange(column.n_bins)
    members = np.array([(bins >= each.first) & (bins < each.stop) for each in column.conditions], np.float64)
    return Choices(column.bins[rows], members, np.array([each.n_terms for each in column.conditions], np.float64))


def _part(evidence: RowEvidence, rows: Ints, metric: str) -> RowEvidence:
    return evidence.take(rows, evidence.predictions.all_rows[0].take(rows)).only([metric])


@quietly
def _candidates(case: Case, model: str, columns: Mapping[str, Binned]) -> Iterator[tuple[WeakSlice | None, float]]:
    """Each with its p value. None for one that does not do worse on the other rows."""
    evidence, name, confidence = case.rows[model], case.options.find_slices.metric, case.options.confidence
    sign = evidence.selection.task.metric(name).directed(case.layout.target.better).sign
    searched, others = _halves(evidence.predictions.all_rows[0], case.options.seed)
    if not len(searched) or value_of(half := _part(evidence, searched, name).predictions, name) is None:
        return
    squares = half.sample.weigh(np.ones(half.sample.n)) ** 2
    harm, mass = half.by_row(-sign * statistic_of(half, name).pulls()), half.by_row(squares / squares.mean())

    def tested(inside: Bools, among: Bools) -> tuple[Gap | None, float]:
        sides = others[(inside & among)[others]], others[(~inside & among)[others]]
        gap = (
            Gap(_part(evidence, sides[0], name), _part(evidence, sides[1], name), name)
            if all(map(len, sides))
            else None
        )
        difference, ci = (gap.value("difference"), gap.interval("difference")) if gap else (None, None)
        return (
            (gap, p_value_of(difference, ci, confidence)) if ci and difference and sign * difference < 0 else (None, 1)
        )

    names, is_unlisted = list(columns), np.ones(case.frame.height, bool)
    for found in islice(
        subgroups([_choices(each, searched) for each in columns.values()], harm, mass), _MOST_CANDIDATES
    ):
        conditions = {names[column]: columns[names[column]].conditions[number] for column, number in found}
        inside = np.logical_and.reduce([columns[column].holds(each) for column, each in conditions.items()])
        gap, p = tested(inside, np.ones_like(inside))
        if gap is None:
            yield None, 1.0
            continue
        # It must also do worse without the rows that it shares with an earlier one.
        p = p if is_unlisted.all() else max(p, tested(inside, is_unlisted)[1])
        is_unlisted = is_unlisted & ~inside if p <= 1 - confidence else is_unlisted
        ours, rest = gap.estimates
        fields = {"metric": name, "value": ours.value, "ci": ours.ci, "rest": rest.value, "p_adjusted": p}
        description = " and ".join(f"{column} {each.words}" for column, each in conditions.items())
        where = {column: each.where for column, each in conditions.items()}
        yield WeakSlice.model_validate({"where": where, "description": description, "n": inside.sum(), **fields}), p


def _plot(shown: Shown, metric: str) -> Spec:
    found = [(model.name, each) for model in shown.models for each in model.weak_slices or ()]
    estimates = [Estimate(each.description, each.value, each.ci, f"{each.n:,} rows", name) for name, each in found]
    wholes = ((model.name, model.metrics.get(metric)) for model in shown.models if model.weak_slices)
    estimates += [Estimate("All rows", each.value, each.ci, None, name) for name, each in wholes if each]
    return interval_chart(estimates, metric_title(metric, shown.result.better), "Rows", shown.bars, **WIDE)


class WeakSlices(Question):
    name, holds, asks = "weak_slices", (list[WeakSlice] | None, None), _Asks

    def columns(self, options: Any) -> dict[str, tuple[Any, str]]:
        given = options.find_slices.columns if options.find_slices else []
        if isinstance(given, dict):
            return {name: (values, pointer_to("find_slices", "columns", name)) for name, values in given.items()}
        return {name: (name, pointer_to("find_slices", "columns", place)) for place, name in enumerate(given)}

    def check(self, options: Any, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        if not (asked := options.find_slices):
            return {}
        for name, (_, pointer) in self.columns(options).items():
            if _is_the_outcome(frame[layout.asked[name]], frame, layout):
                detail = f"The column {quoted(name)} is the outcome itself, so it cannot show where a model fails."
                raise InvalidRequest(f"{detail} Leave it out.", pointer)
        task, pointer = TASKS[layout.target.task], "/find_slices/metric"
        names = [metric_key(task, asked.metric, pointer)] if asked.metric else [*task.row_losses, *task.main_metrics]
        for metric in map(task.metric, names):
            lacks = (metric.lacking(m.score_type, options.max_fpr) or metric.needs in m.lacks for m in layout.models)
            if not (any(lacks) or metric.no_interval or metric.direction == "none"):
                task.check_metric(metric, layout.target, pointer)
                return {"find_slices": asked.model_copy(update={"columns": list(layout.asked), "metric": metric.name})}
        raise InvalidRequest("Name a metric that all models give, with an interval and a better direction.", pointer)

    def answer(self, case: Case) -> dict[str, list[WeakSlice]]:
        columns = {name: binned(case.frame[own]) for name, own in case.layout.asked.items()}
        tried = [(model, *each) for model in case.rows for each in _candidates(case, model, columns)]
        found: dict[str, list[WeakSlice]] = {model: [] for model in case.rows}
        for (model, each, _), adjusted in zip(tried, holm([p for _, _, p in tried]), strict=True):
            if each and adjusted is not None and adjusted <= 1 - case.options.confidence:
                found[model].append(each.model_copy(update={"p_adjusted": adjusted}))
        # The worst is the one that is surely farthest from the rest.
        return {
            model: sorted(own, key=lambda x: -min(abs(end - x.rest) for end in x.ci)) for model, own in found.items()
        }

    def sentences(self, shown: Shown) -> Iterator[str]:
        searched = [model for model in shown.models if model.weak_slices is not None]
        for model, worst in [(model, model.weak_slices[0]) for model in searched if model.weak_slices][:2]:
            who, name = model.name if len(shown.models) > 1 else "The model", shown.metric(worst.metric).plain_name
            yield (
                f"{who} does worse where {worst.description} ({count(worst.n)} rows): its {name} is "
                f"{with_interval(worst.value, worst.ci)} there, and {worst.rest:.3g} elsewhere."
            )
        if searched and not any(model.weak_slices for model in searched):
            yield "The search found no slice that is surely weaker than the rest."

    def sections(self, shown: Shown) -> Iterator[Section]:
        rows = [
            (
                of_model(shown, model, Labelled(each.description, [f"{count(each.n)} rows"])),
                MetricKey(each.metric),
                estimate(each.value, each.ci, None),
                rounded(each.rest),
                p_value(each.p_adjusted),
            )
            for model in shown.models
            for each in model.weak_slices or ()
        ]
        note = "The slices were found on one part of the rows. These numbers come from the other part."
        yield Section("Weak slices", ["Rows", "Metric", "There", "Elsewhere", "Adjusted p"], rows, note)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        if metrics := {each.metric for model in shown.models for each in model.weak_slices or ()}:
            about = "Rows on which a model does worse, as confirmed on rows that the search did not see."
            yield Plot(self.name, "Weak slices", about, partial(_plot, shown), tuple(metrics))


QUESTION = WeakSlices()
