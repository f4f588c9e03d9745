"""The plots of a run, by name."""

from collections.abc import Iterator
from dataclasses import replace

from evalserve_service.errors import Conflict, InvalidRequest, NotFound, listed, quoted
from evalserve_service.plots import complexity, confusion, distributions, insight, metrics, probabilities, ranking
from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.style import percent
from evalserve_service.plots.text import drawable
from evalserve_service.schemas.results import EvaluationResult
from evalserve_service.schemas.runs import Run
from evalserve_service.schemas.validation_results import (
    BiasVarianceResult,
    CrossValidationResult,
    LearningCurveResult,
    ValidatedModel,
    ValidationCurveResult,
)


def list_plots(run: Run) -> list[Plot]:
    """Empty until the run has succeeded."""
    if run.result is None:
        return []
    intervals = f"{percent(run.request['confidence'])} intervals."
    match run.result:
        case ValidationCurveResult():
            return list(complexity.validation_plots(run.result, f"Bands: {intervals}"))
        case LearningCurveResult():
            return list(complexity.learning_plots(run.result, f"Bands: {intervals}"))
        case BiasVarianceResult():
            return list(complexity.bias_variance_plots(run.result))
        case _:
            return list(_model_plots(run.result, f"Bars: {intervals}"))


def plot_spec(run: Run, name: str, metric: str | None = None) -> Spec:
    """A Vega-Lite spec with its data inline."""
    if run.result is None:
        raise Conflict(f"The run's status is {run.status}; only one that has succeeded has plots.")
    plots = {plot.name: plot for plot in list_plots(run)}
    if name not in plots:
        raise NotFound(f"The run has no plot {quoted(name)}. It has {listed(plots, 30)}.")
    plot = plots[name]
    if metric is not None and metric not in plot.metrics:
        mend = f"Choose from {listed(plot.metrics, 50)}." if plot.metrics else "Leave out metric."
        raise InvalidRequest(f"The plot {name} cannot show {quoted(metric)}. {mend}", "/metric")
    drawn = plot.draw(metric or plot.metrics[0]) if plot.metrics else plot.draw()
    spec: Spec = drawable(drawn | {"title": {"text": plot.title, **drawn["title"]}, "description": plot.description})
    return spec


def _model_plots(result: EvaluationResult | CrossValidationResult, bars: str) -> Iterator[Plot]:
    yield from ranking.overlaid_plots(result.models)
    yield from probabilities.overlaid_plots(result.models)
    yield from metrics.overview_plots(result, bars)
    for place, model in enumerate(result.models, 1):
        plots = [*confusion.model_plots(model), *ranking.class_plots(model), *distributions.model_plots(model)]
        if isinstance(result, CrossValidationResult) and isinstance(model, ValidatedModel):
            plots += insight.model_plots(model, result.metric, bars)
        for plot in plots:
            name = plot.name if place == 1 else f"{plot.name}_{place}"
            title = plot.title if len(result.models) == 1 else f"{plot.title}: {model.name}"
            yield replace(plot, name=name, title=title, model=model.name)
