"""A number for each row, and forecasts of several of its quantiles."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalserve_service.errors import InvalidRequest, listed
from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.forecasts import Forecasts, by_level, central_pair, central_shares, place_of
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.schemas.evaluation import EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, ModelInput
from evalserve_service.tasks.task import Curve, Scores, Task


class QuantileForecast(Task):
    name = "quantile"
    description = "amounts, with forecasts of their quantiles"
    needs = ("labels", "quantiles", "quantile_predictions")
    predictions = Forecasts
    default_metrics = ("pinball", "coverage@0.8", "width@0.8")
    main_metrics = ("pinball", *(f"{name}@{share}" for share in (0.8, 0.9, 0.95) for name in ("coverage", "width")))
    curves = {"by_level": Curve(by_level, "values")}

    def defaults(self, options: EvaluationOptions) -> Sequence[str]:
        levels = sorted(options.quantiles or ())
        central = (f"{name}@{share}" for share in central_shares(levels) for name in ("coverage", "width"))
        return ["pinball", *(f"pinball@{level}" for level in levels), *central]

    def check_metric(self, metric: MetricType, options: EvaluationOptions, pointer: str) -> None:
        (name, _, argument), levels = metric.name.partition("@"), options.quantiles or ()
        if argument and (place_of if name == "pinball" else central_pair)(levels, float(argument)) is None:
            given = listed(self.defaults(options), 30)
            raise InvalidRequest(f"These quantiles give no {metric.name}. They give {given}.", pointer)

    def target(self, labels: Column, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        return Target(task=self.name, quantiles=getattr(options, "quantiles", []))

    def encode(self, column: Column, target: Target) -> Floats:
        return column.numbers()

    def scores(self, model: ModelInput, target: Target, options: TargetOptions) -> Scores:
        if len(columns := model.score_columns) != len(target.quantiles):
            detail = f"Each row has {len(columns):,} forecasts, but quantiles lists {len(target.quantiles):,} levels."
            raise InvalidRequest(detail, f"{model.pointer}/quantile_predictions")
        return Scores([column.numbers() for column in columns], None)

    def warnings(self, model: str, predictions: Forecasts, classes: Sequence[str]) -> Iterator[ResultWarning]:
        rising = predictions.predicted[:, np.argsort(predictions.options.levels)]
        if count := np.count_nonzero((rising[:, 1:] < rising[:, :-1]).any(1)):
            message = (
                f"In {count:,} of {len(rising):,} rows a higher quantile is forecast below a lower one. They are used "
                "as given, and an interval whose ends cross covers nothing. Are they in the order of quantiles?"
            )
            yield ResultWarning(code="quantiles_cross", message=message, model=model)

    def score_names(self, target: Target) -> list[str]:
        return [f"quantile_{level}" for level in target.quantiles]


QUANTILE = QuantileForecast()
