"""The controls for a cut, slices and gates, which a new run and a further question on a stored one both have."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evalserve_api.pages.forms import typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import NO_GUESS, Form, Guess
from evalserve_api.pages.forms.rows import Fields
from evalserve_service.schemas.errors import pointer_to
from evalserve_service.schemas.wording import capitalized
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.task import Task

_RULES = {
    "precision_at_least": "for a precision of at least",
    "recall_at_least": "for a recall of at least",
    "specificity_at_least": "for a specificity of at least",
    "flag_at_most": "to flag a share of at most",
    "lowest_cost": "for the lowest cost",
    "best_f1": "for the best F1",
    "youden": "for the best Youden's J",
    "best_significance": "for the best significance",
}
_ON_SLICES = {"slice": "each slice", "difference": "each slice's difference", "ratio": "each slice's ratio"}
_MOST_PLAIN_VALUES, _SHORT_SPAN_DAYS, _MOST_REPEATS = 12, 31, 10


def cut(form: Form, task: Task, unset: str, now: float = 0.5, span: tuple[float, float] | None = None) -> Any:
    """A request's `threshold`. `unset` says what none means."""
    options = {"threshold": "at a threshold"} | (_RULES if task.has_threshold else {})
    match rule := form.select("cut", "Where to cut the scores", options, empty=unset, fills=["/threshold"]):
        case "threshold":
            return form.typed(
                "threshold", "Threshold", typed.number, guess=Guess([repr(now)]), span=span, is_needed=True
            )
        case "lowest_cost":
            costs = {"cost_fp": "Cost of a false alarm", "cost_fn": "Cost of a miss"}
            return {"rule": rule} | {
                name: form.typed(name, label, typed.number, guess=Guess(["1"]), fills=[f"/threshold/{name}"])
                for name, label in costs.items()
            }
        case str() if rule.endswith(("at_least", "at_most")):
            about: Fields = {"guess": Guess(["0.95"]), "is_needed": True, "fills": ["/threshold/value"]}
            asked = {"rule": rule, "value": form.typed("share", "Share", typed.share, hint="As 0.95 or 95%.", **about)}
            floors = {"estimate": "on these rows", "lower_ci": "on new rows too"}
            return asked | ({"bound": form.one_of("floor", "It must hold", floors)} if "least" in rule else {})
    return rule and {"rule": rule}


def _slicing(form: Form, columns: Columns, column: str, name: str) -> Fields:
    """Many numbers go by quartile, and times by day or by month."""
    values, asked = columns.values(column), {"column": column}
    if columns.type(column) == "date":
        days = values.cast(pl.Date).cast(pl.Int32).drop_nulls().to_numpy()
        is_short = not len(days) or days.max() - days.min() <= _SHORT_SPAN_DAYS
        guess = Guess(["day" if is_short else "month"])
        return asked | {"every": form.one_of(f"{name}:every", "Period", ["hour", "day", "week", "month"], guess=guess)}
    if columns.type(column) != "number":
        return asked
    is_many = values.n_unique() > _MOST_PLAIN_VALUES
    hint = f"Such as 30, 50. By default {'four bins of equal size' if is_many else 'each value is a slice'}."
    fills = [pointer_to("slices", column[:200], "edges")]
    edges = form.typed(f"{name}:edges", "Edges of the bins", typed.numbers, hint=hint, fills=fills)
    return asked | ({"edges": sorted(set(edges))} if edges else {"quantiles": 4} if is_many else {})


def _numbered(name: str, place: int) -> str:
    return f"{name}_{place + 1}" if place else name


def slices(form: Form, columns: Columns | None, stored: Sequence[str] = ()) -> dict[str, Fields | None]:
    """By name, with None for one that the run has `stored`. A further select follows each that is set."""
    found: dict[str, Fields | None] = {}
    for place in range(_MOST_REPEATS):
        options = [
            name for name in dict.fromkeys([*stored, *(columns.names() if columns else ())]) if name not in found
        ]
        name = _numbered("slice", place)
        if not options or (column := form.select(name, "And by" if place else "Slice by", options)) is None:
            break
        form.controls[name].fills = [pointer_to("slices", column[:200])]
        found[column[:200]] = _slicing(form, columns, column, name) if columns and column not in stored else None
    return found


def offered(metrics: Sequence[MetricType]) -> dict[str, MetricType]:
    """Only a metric with an interval can be tested or gated."""
    return {metric.name: metric for metric in metrics if not metric.no_interval}


def _named(metrics: Mapping[str, MetricType]) -> dict[str, str]:
    return {key: capitalized(metric.plain_name) for key, metric in metrics.items()}


def contrasts(form: Form, sliced: Mapping[str, Any], metrics: Mapping[str, MetricType]) -> list[Fields]:
    """Also asks what the slices are set against, which a gate on them shares."""
    if not sliced:
        return []
    metric = form.select("contrast", "Test the slices on", _named(metrics), empty="nothing", fills=["/contrasts"])
    reference = None
    if len(sliced) == 1:
        fills = ["/contrasts/0/reference", "/gates/0/reference"]
        reference = form.typed("reference", "Against the slice", str, placeholder="all other rows", fills=fills)
    return [{"by": by, "metric": metric, "reference": reference and [reference]} for by in sliced if metric]


def _bound(form: Form, name: str, metric: MetricType, pointer: str, may_differ: bool) -> Fields:
    """The side follows the metric: at least on an error would pass every bad model."""
    usual = {"higher": ["at_least"], "lower": ["at_most"]}.get(metric.direction, [])
    sides, guess = (
        {"at_least": "at least", "at_most": "at most"},
        Guess(usual, f"{metric.direction.title()} is better."),
    )
    about: Fields = {"guess": guess if usual else NO_GUESS, "is_needed": True}
    side = form.select(f"{name}:side:{metric.name}", "Must be", sides, **about) or "at_least"
    hint = "For a difference, at least -0.02 allows a model that is 0.02 lower." * may_differ
    bound = form.typed(f"{name}:bound", "Bound", typed.amount, hint=hint, is_needed=True, fills=[pointer])
    return {"metric": metric.name, side: bound}


def _check_range(form: Form, name: str, metric: MetricType, bound: float | None) -> None:
    low, high = metric.bounds
    if bound is not None and not low <= bound <= high:
        percent = f" For {bound:g}%, write the percent sign." * (low <= bound / 100 <= high <= 1)
        form.controls[name].problem = f"This metric lies between {low:g} and {high:g}.{percent}"


def gates(
    form: Form, metrics: Mapping[str, MetricType], sliced: Mapping[str, Any], models: Sequence[str]
) -> list[Fields]:
    found: list[Fields] = []
    versus = {f"versus:{name}": f"the difference from {name}" for name in models if len(models) > 1}
    for place in range(_MOST_REPEATS):
        name, pointer, label = _numbered("gate", place), f"/gates/{len(found)}", "And a gate on" if place else "Gate on"
        if not (key := form.select(name, label, _named(metrics), empty="nothing", fills=[f"{pointer}/metric"])):
            break
        gate = _bound(form, name, metrics[key], pointer, bool(versus))
        options = versus | (_ON_SLICES if sliced else {})
        on = form.select(f"{name}:on", "Judged on", options, empty="all rows") if options else None
        if on in (None, "slice"):
            _check_range(form, f"{name}:bound", metrics[key], gate.get("at_least", gate.get("at_most")))
        elif on in versus:
            gate["versus"] = on.removeprefix("versus:")
        else:
            reference = form.controls["reference"].values if "reference" in form.controls else ()
            gate |= {"contrast": on, "reference": list(reference) or None}
        if len(others := [model for model in models if model != gate.get("versus")]) > 1:
            gate["model"] = form.select(f"{name}:model", "For", others, empty="each model", fills=[f"{pointer}/model"])
        found += [gate | {"slice": {"by": by}} for by in sliced] if on in _ON_SLICES else [gate]
    return found
