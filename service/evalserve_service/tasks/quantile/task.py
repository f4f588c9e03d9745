"""A number for each row, and forecasts of several of its quantiles."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from evalserve_service.plots.plot import Shown
from evalserve_service.schemas.base import Request, Share
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.wording import percent, with_interval
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.inputs import Inputs, ModelInput
from evalserve_service.tasks.names import level_places, levels_named
from evalserve_service.tasks.quantile.metrics import (
    METRICS,
    Forecasts,
    by_level,
    central_pair,
    central_shares,
    place_of,
)
from evalserve_service.tasks.quantile.plots import ByLevel, plots
from evalserve_service.tasks.task import Curve, FormOutput, Task

_FAR_APART, _FEWEST_ROWS = 0.2, 10


def _as_levels(given: list[float]) -> list[float]:
    """0.1 in single precision is 0.10000000149, which stands for 0.1 all the same."""
    levels = [
        short if np.float32(short := round(each, 6)) == np.float32(each) and short < 1 else each for each in given
    ]
    if len({round(level, 7) for level in levels}) < len(levels):
        raise ValueError("a level is listed twice")
    return levels


class Levels(Request):
    quantiles: Annotated[list[Share], Field(min_length=1, max_length=999), AfterValidator(_as_levels)] | None = None
    """For a quantile task: the quantile levels of `quantile_predictions`, in the same order. If the columns have names
    such as `q10` or `q0.9`, the levels are read from the names."""


class QuantileForecast(Task):
    name = "quantile"
    description = "amounts, with forecasts of their quantiles"
    needs, takes = ("labels", "quantile_predictions"), ("quantiles",)
    predictions = Forecasts
    options = Levels
    outputs = {"quantile_predictions": "A forecast for each of `quantiles`"}
    example = {
        "labels": [12, 7, 21, 15],
        "quantiles": [0.1, 0.5, 0.9],
        "quantile_predictions": [[8, 11, 15], [5, 8, 12], [12, 16, 20], [10, 14, 19]],
    }
    form = (FormOutput("quantile_predictions", "a column for each level", "per-level"),)
    metrics = METRICS
    plots = staticmethod(plots)
    default_metrics = ("pinball", "coverage@0.8", "width@0.8")
    main_metrics = ("pinball", *(f"{name}@{share}" for share in (0.8, 0.9, 0.95) for name in ("coverage", "width")))
    curves = {"by_level": Curve(by_level, ByLevel, "values")}

    def defaults(self, options: Any) -> Sequence[str]:
        return _metrics_of(options.quantiles or ())

    def sentences(self, shown: Shown) -> Iterator[str]:
        """Of the best model's first interval."""
        for model in shown.best_first("pinball")[:1]:
            covered = ((key, each) for key, each in model.metrics.items() if key.startswith("coverage@") and each.ci)
            for key, found in islice(covered, 1):
                due, (low, high) = float(key.partition("@")[2]), found.ci
                said = ", which is too few" if high < due else ", so it is too wide" if low > due else ""
                share = with_interval(found.value, found.ci)
                yield f"Its {percent(due)} interval holds a share of {share} of the outcomes{said}."

    def prepare(self, inputs: Inputs, options: Any) -> dict[str, Any]:
        """Puts each model's columns in the order of the levels, which their names may give."""
        levels = options.quantiles or sorted(
            levels_named([each.values.name for each in inputs.models[0].score_columns])
        )
        if not levels:
            raise InvalidRequest("A quantile task needs quantiles: the level of each forecast.", "/quantiles")
        for model in inputs.models:
            if len(columns := model.score_columns) != len(levels):
                detail = f"Each row has {len(columns):,} forecasts, but quantiles lists {len(levels):,} levels."
                raise InvalidRequest(detail, f"{model.pointer}/quantile_predictions")
            if places := level_places(columns, levels, bool(options.quantiles)):
                model.class_scores = [columns[place] for place in places]
            else:
                _refuse_falling(model, levels)
        return {"quantiles": levels}

    def check_metric(self, metric: MetricType, target: Target, pointer: str) -> None:
        (name, _, argument), levels = metric.name.partition("@"), target.options["quantiles"]
        if argument and (place_of if name == "pinball" else central_pair)(levels, float(argument)) is None:
            given = listed(_metrics_of(levels), 30)
            raise InvalidRequest(f"These quantiles give no {metric.name}. They give {given}.", pointer)

    def warnings(
        self, model: str, predictions: Forecasts, classes: Sequence[str], metrics: Sequence[str]
    ) -> Iterator[ResultWarning]:
        rising = predictions.predicted[:, np.argsort(predictions.levels)]
        if count := np.count_nonzero((rising[:, 1:] < rising[:, :-1]).any(1)):
            message = (
                f"In {count:,} of {len(rising):,} rows a higher quantile is forecast below a lower one. The forecasts "
                "are used as given, and an interval whose ends cross covers nothing."
            )
            yield ResultWarning(code="quantiles_cross", message=message, model=model)

    def score_names(self, target: Target) -> list[str]:
        return [f"quantile_{level}" for level in target.options["quantiles"]]


def _metrics_of(levels: Sequence[float]) -> list[str]:
    central = (f"{name}@{share}" for share in central_shares(levels) for name in ("coverage", "width"))
    return ["pinball", *(f"pinball@{level}" for level in sorted(levels)), *central]


def _refuse_falling(model: ModelInput, levels: Sequence[float]) -> None:
    """Close levels may cross, but not two that lie far apart, and in nearly every row."""
    rising = sorted(zip(levels, model.score_columns, strict=True), key=lambda pair: pair[0])
    for (low, below), (high, above) in (*pairwise(rising), (rising[0], rising[-1])):
        falls = (above.values < below.values).drop_nulls()
        if high - low >= _FAR_APART and len(falls) >= _FEWEST_ROWS and falls.sum() >= 0.9 * len(falls):
            raise InvalidRequest(
                f"In {falls.sum():,} of {len(falls):,} rows the forecast for {high:g} lies below that for {low:g}. "
                "List quantiles in the order of the forecasts, or name their columns for the levels, as in q10.",
                "/quantiles",
            )


TASK = QuantileForecast()
