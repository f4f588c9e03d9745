"""The plots of a result that has models: its task's, and those of its sections."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from evalserve_service.evaluation.headlines import main_metrics
from evalserve_service.plots.intervals import interval_chart, metric_title
from evalserve_service.plots.parts import estimate_of
from evalserve_service.plots.plot import Plot, Shown, Spec, metric_choices
from evalserve_service.questions.catalogue import QUESTIONS
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import rounded
from evalserve_service.statistics.catalogue import UnknownMetric
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.catalogue import TASKS


def metric_of(result: Any, name: str) -> MetricType:
    task = TASKS[result.task]
    with suppress(UnknownMetric):
        return task.metric(name).directed(result.better)
    return (task.class_task or task).metric(name)  # of a gate on one class


def without_unmet_cuts(result: Any) -> Any:
    """Where no cut meets a rule, the result has one above all scores. A reader might take that for an answer."""
    unmet = {each.model for each in result.warnings if each.code == "threshold_rule_not_met"}
    result = result.model_copy(deep=True) if unmet else result
    for model in getattr(result, "models", ()) if unmet else ():
        matrix, gates = model.confusion_matrix, [gate for gate in result.gates if gate.model == model.name]
        if model.name in unmet and matrix and matrix.threshold is not None and not any(row[1] for row in matrix.counts):
            for each in (matrix, *model.slices, *(gate for gate in gates if not gate.operating_point)):
                each.threshold = None
    return result


def shown_as(result: Any, asked: Mapping[str, Any]) -> Shown:
    main = main_metrics(result, asked.get("metrics")) if hasattr(result, "models") else []
    return Shown(without_unmet_cuts(result), asked, main, partial(metric_of, result))


def _models(shown: Shown, baseline: Mapping[str, Metric], metric: str) -> Spec:
    estimates = [estimate_of(model.name, model.metrics, metric) for model in shown.models]
    guess, title = estimate_of("", baseline, metric).value, metric_title(metric, shown.result.better)
    note = None if guess is None else f"Dashed: the baseline, {rounded(guess)}."
    return interval_chart(estimates, title, "Model", shown.bars, note, mark_at=guess)


def plots(result: Any, asked: Mapping[str, Any], baseline: Mapping[str, Metric] | None = None) -> Iterator[Plot]:
    """Those of all models come first."""
    shown, many = shown_as(result, asked), len(result.models) > 1
    found = list(TASKS[result.task].plots(shown))
    if (metrics := metric_choices((model.metrics for model in result.models), *shown.main)) and (many or baseline):
        about = "Intervals can overlap even when one model is significantly better. Check the paired differences."
        about = about if many else "The model against a baseline that ignores the features."
        found.append(Plot("models", "Models", about, partial(_models, shown, baseline or {}), metrics))
    found += (plot for question in QUESTIONS for plot in question.plots(shown))
    return in_order(found, shown)


def in_order(found: list[Plot], shown: Shown) -> Iterator[Plot]:
    places = {model.name: place for place, model in enumerate(shown.models)}
    return iter(sorted(found, key=lambda plot: places.get(plot.model, -1)))
