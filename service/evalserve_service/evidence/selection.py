"""Which metrics and curves are computed for a model: those that the request asks for and that the model can give."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, listed, pointer_to, quoted
from evalserve_service.schemas.options import DEFAULT_METRICS, EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import ModelColumns
from evalserve_service.statistics.catalogue import METRICS, UnknownMetric, declared
from evalserve_service.statistics.metric_type import can_give
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import Task


@dataclass(frozen=True)
class Selection:
    task: Task
    metrics: list[str]
    curves: list[str] = field(default_factory=list)
    of_a_class: "Selection | None" = None  # the same for each class against the rest

    @property
    def sorts_scores(self) -> bool:
        by_rank = any(self.task.metric(name).by_rank for name in self.metrics)
        return by_rank or bool(self.of_a_class.curves if self.of_a_class else self.curves)

    def of_counts(self) -> "Selection":
        """What is left once a threshold has turned the scores into classes."""
        return Selection(self.task, [name for name in self.metrics if self.task.metric(name).needs == "labels"])

    def at_prevalence(self) -> "Selection":
        return replace(self, curves=[name for name in self.curves if self.task.curves[name].at_prevalence])


def named_metrics(options: TargetOptions) -> list[str]:
    return [name for name in options.metrics or () if name != DEFAULT_METRICS]


def asked_metrics(task: Task, options: EvaluationOptions) -> list[str]:
    """Those of the task's own metrics that gates and contrasts name."""
    gates = (gate for gate in options.gates if gate.of_class is None or not task.class_task)
    return [gate.metric for gate in gates] + [each.metric for each in options.contrasts]


def select(
    task: Task,
    options: EvaluationOptions,
    score_type: ScoreType | None,
    also: Sequence[str] = (),
    lacks: Collection[str] = (),
) -> Selection:
    """The metrics of gates and contrasts, and those in `also`, are added. A metric that `options.metrics` names is
    kept even if this model cannot give it, so that the result says why. So is one that needs what it `lacks`."""
    chosen = options.metrics or [DEFAULT_METRICS]

    def available(task: Task, names: Iterable[str]) -> list[str]:
        return [name for name in names if task.metric(name).lacking(score_type, options.max_fpr) in (None, *lacks)]

    def curves(task: Task, names: Iterable[str], metrics: Sequence[str]) -> list[str]:
        if options.curves is None:
            names = (name for name in names if task.curves[name].comes_with in (None, *metrics))
        else:
            names = (name for name in names if name in options.curves)
        return [name for name in names if can_give(task.curves[name].needs, score_type)]

    defaults = available(task, task.defaults(options))
    metrics = [each for name in chosen for each in (defaults if name == DEFAULT_METRICS else [name])]
    of_classes = [gate.metric for gate in options.gates if gate.of_class is not None and task.class_task]
    metrics = list(dict.fromkeys([*metrics, *available(task, [*also, *asked_metrics(task, options)])]))
    of_a_class = None
    if part := task.class_task:
        averaged = filter(None, (task.metric(name).per_class for name in metrics))
        names = available(part, part.default_metrics if DEFAULT_METRICS in chosen else dict.fromkeys(averaged))
        names = list(dict.fromkeys([*names, *available(part, of_classes)]))
        of_a_class = Selection(part, names, curves(part, task.class_curves, names))
    return Selection(task, metrics, curves(task, task.curves, metrics), of_a_class)


def metric_key(task: Task, name: str, pointer: str) -> str:
    """The key in a result of the metric that a request calls `name`."""
    try:
        return task.metric(name).name
    except UnknownMetric as error:
        kinds = tuple(metric.predictions for metric in declared(name))
        others = [other.name for other in TASKS.values() if issubclass(other.predictions, kinds)]
        if others and task.name not in others:
            own = [each.pattern for each in METRICS if issubclass(task.predictions, each.predictions)]
            detail = (
                f"{name} needs a {' or '.join(others)} task, and this one is {task.name}. Its metrics are "
                f"{listed(own, 50)}."
            )
            raise InvalidRequest(detail, pointer) from None
        raise InvalidRequest(str(error), pointer) from None


def checked_metrics(task: Task, options: EvaluationOptions, models: Sequence[ModelColumns]) -> list[str] | None:
    """Their keys. Refuses a metric or a curve that none of the models can give."""
    keys = []
    for position, name in enumerate(options.metrics or ()):
        pointer = pointer_to("metrics", position)
        if name != DEFAULT_METRICS and get_close_matches(name.lower(), [DEFAULT_METRICS], cutoff=0.8):
            raise InvalidRequest(f"There is no metric {name!r}. Did you mean {DEFAULT_METRICS!r}?", pointer)
        keys.append(key := name if name == DEFAULT_METRICS else metric_key(task, name, pointer))
        if key != DEFAULT_METRICS:
            lacking = [task.metric(key).lacking(model.score_type, options.max_fpr) for model in models]
            if all(lacking):
                raise InvalidRequest(f"{key} needs {lacking[0]}{_how_to_give(lacking[0], models)}", pointer)
    of_a_class = {name: task.class_task.curves[name] for name in task.class_curves} if task.class_task else {}
    curves = {**of_a_class, **task.curves}
    for position, name in enumerate(options.curves or ()):
        pointer = pointer_to("curves", position)
        if name not in curves:
            hint = did_you_mean(name, curves)
            raise InvalidRequest(
                f"A {task.name} task has no curve {quoted(name)}.{hint} It has {listed(curves)}.", pointer
            )
        if not any(can_give(needs := curves[name].needs, model.score_type) for model in models):
            raise InvalidRequest(f"The curve {name} needs {needs}{_how_to_give(needs, models)}", pointer)
    return list(dict.fromkeys(keys)) or None


def _how_to_give(lacking: str | None, models: Sequence[ModelColumns]) -> str:
    if lacking == "max_fpr":
        return "."
    hints = [model.lacks[lacking] for model in models if lacking and lacking in model.lacks]
    hints += ['For logits, an evaluation takes score_type: "logit".' for model in models if model.score_type == "score"]
    return " ".join([", which no model here gives.", *hints[:1]])
