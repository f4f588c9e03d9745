"""Every declared metric, found by its name."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeVar, cast

from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.predictions import Predictions

METRICS: list[MetricType] = []  # each task adds its own

_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


Function = TypeVar("Function", bound=Callable[..., Any])


def _cached(function: Function) -> Function:
    """Bounded, as callers choose the names. The cast keeps the function's own signature for the type checker."""
    return cast(Function, lru_cache(maxsize=4096)(function))


class UnknownMetric(ValueError):
    """Its message tells the caller what is wrong with the name."""


@_cached
def metrics_of(predictions: type[Predictions]) -> dict[str, MetricType]:
    """By name and by alias, with an `@` after those that take a parameter."""
    found: dict[str, MetricType] = {}
    for metric in METRICS:
        for name in (metric.name, *metric.aliases) if issubclass(predictions, metric.predictions) else ():
            if found.setdefault(f"{name}@" if metric.parameter else name, metric) is not metric:
                raise TypeError(f"Two metrics of {predictions.__name__} are named {name}.")
    return found


def declared(name: str) -> list[MetricType]:
    """The declarations, for any task, that have this name or alias. Those that fit it best come first."""
    base, at, _ = name.partition("@")
    found = (metric for metric in METRICS if base in (metric.name, *metric.aliases))
    return sorted(found, key=lambda metric: (bool(metric.parameter) != bool(at), metric.name != base))


def described(name: str) -> MetricType:
    """For a key of a result whose task is not at hand."""
    metric, argument = declared(name)[0], name.partition("@")[2]
    return metric.at(argument) if argument else metric


@_cached
def find_metric(predictions: type[Predictions], name: str) -> MetricType:
    """With its parameter filled in. Its `name` is the key in a result: no alias, and the parameter as written."""
    known = metrics_of(predictions)
    base, at, argument = name.partition("@")
    metric = known.get(base + at) or known.get(base) or known.get(f"{base}@")
    if metric is None:
        close = _nearest(known, base.lower(), argument)
        hint = (
            f"Did you mean {close!r}?"
            if close
            else f"There are: {', '.join(dict.fromkeys(each.pattern for each in known.values()))}."
        )
        raise UnknownMetric(f"There is no metric {name!r}. {hint}")
    if (parameter := metric.parameter) is None:
        if at:
            raise UnknownMetric(f"{base} takes no parameter. Write {metric.name!r}.")
        return metric
    if not (_NUMBER.fullmatch(argument) and parameter.accepts(float(argument))):
        raise UnknownMetric(
            f"{base} needs a parameter after the @, as in '{metric.name}@{parameter.example}'. "
            f"{parameter.symbol} is {parameter.allowed}{f', not {argument!r}' if argument else ''}."
        )
    return metric.at(argument)


def _nearest(known: dict[str, MetricType], base: str, argument: str) -> str | None:
    """A number inside a name, as in `top_5_accuracy` or `f2`, is taken for the parameter."""
    names = {name.removesuffix("@"): metric for name, metric in known.items()}
    if base not in names and (number := re.search(r"[0-9]+(\.[0-9]+)?", base)):
        for name, metric in names.items():
            if metric.parameter and re.fullmatch(
                f"{re.escape(base[: number.start()])}[a-z]+{re.escape(base[number.end() :])}", name
            ):
                return f"{metric.name}@{number[0]}"
    close = get_close_matches(base, names, 1, 0.7) or [
        name for name in names if len(base) > 3 and name.startswith(base)
    ]
    if not close:
        return None
    metric = names[close[0]]
    return f"{metric.name}@{argument}" if metric.parameter and argument else metric.pattern
