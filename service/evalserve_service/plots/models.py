"""The plots of a result that has models: an evaluation's, or a cross-validation's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalserve_service.headlines import main_metrics
from evalserve_service.plots import (
    confusion,
    distributions,
    insight,
    metrics,
    probabilities,
    ranking,
    selection,
    series,
)
from evalserve_service.plots.plot import Plot
from evalserve_service.plots.style import percent
from evalserve_service.schemas.results import EvaluationResult
from evalserve_service.schemas.validation_results import CrossValidationResult, ValidatedModel


def plots(result: EvaluationResult | CrossValidationResult, request: dict[str, Any]) -> Iterator[Plot]:
    bars = f"Bars: {percent(request['confidence'])} intervals."
    yield from ranking.overlaid_plots(result.models)
    yield from probabilities.overlaid_plots(result.models)
    yield from selection.overlaid_plots(result.models)
    yield from series.overlaid_plots(result.models)
    yield from metrics.overview_plots(result, main_metrics(result, request.get("metrics")), bars)
    yield from distributions.difference_plots(result.comparisons)
    for place, model in enumerate(result.models, 1):
        own = [*confusion.model_plots(model), *ranking.class_plots(model)]
        own += distributions.model_plots(model, result.n, result.classes or [])
        if isinstance(result, CrossValidationResult) and isinstance(model, ValidatedModel):
            own += insight.model_plots(model, result.metric, bars)
        for plot in own:
            name = plot.name if place == 1 else f"{plot.name}_{place}"
            title = plot.title if len(result.models) == 1 else f"{plot.title}: {model.name}"
            yield replace(plot, name=name, title=title, model=model.name)
