"""Two files of predictions, evaluated alike and then paired. The client and the library share this file."""

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

from ._reading import RunReading
from ._text import Json, shown_metrics

Reading = TypeVar("Reading", bound=RunReading)

OLD, NEW = "old", "new"
_OF_THE_PAIR = ("gates", "contrasts", "name", "tags", "idempotency_key")
_OF_BOTH = (
    *("operating_points", "find_slices", "curves", "curve_points", "full_curves"),
    *("bootstrap", "auc_interval", "seed", "as_of", "on_missing"),
)


def compare(
    evaluate: Callable[..., Reading],
    direction_of: Callable[[str, str], str],
    tables: tuple[Any, Any],
    margin: float | None,
    metric: str | None,
    fields: Json,
    refusal: type[ValueError] = ValueError,
) -> Reading:
    """Evaluate two tables with the same fields, and compare them. `direction_of` takes a task and a metric. A row that
    one table lacks counts against the gate, at its worst."""
    if margin is not None and not (isinstance(margin, Real) and margin >= 0):
        raise refusal("margin is how much worse the new model may be, so it must be a number of 0 or more.")
    if metric is not None and margin is None:
        raise refusal("metric names the metric that margin applies to. Give a margin, or list it in metrics.")
    fields = {"on_missing": "drop"} | {name: value for name, value in fields.items() if value is not None}
    own = {name: value for name, value in fields.items() if name not in _OF_THE_PAIR}
    old, new = (evaluate(data=table, name=name, **own) for name, table in zip((OLD, NEW), tables, strict=True))
    paired = {name: value for name, value in fields.items() if name in (*_OF_THE_PAIR, *_OF_BOTH)}
    if margin is not None:
        metric = metric or shown_metrics(new.result, new["request"].get("metrics"))[0]
        if (better := new.result["better"] or direction_of(new.result["task"], metric)) == "none":
            raise refusal(f"{metric} has no better direction. Name another metric for the margin.")
        bound = {"at_least": 0 - margin} if better == "higher" else {"at_most": margin}
        paired["gates"] = [*paired.get("gates", ()), {"metric": metric, "model": NEW, "versus": OLD, **bound}]
    return evaluate(runs=[new, old], **paired)
