"""The form that asks a further question on a stored run."""

from typing import Any

from evalserve_api.pages.forms import questions
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import Form
from evalserve_service.evaluation.plots import shown_as
from evalserve_service.report.formats import metric_names
from evalserve_service.runs.follow_ups import FollowUp
from evalserve_service.tasks.catalogue import TASKS


def _span(models: list[Any]) -> tuple[float, float] | None:
    if all(model.score_type != "score" for model in models):
        return 0, 100 if models[0].score_type == "percent" else 1
    edges = [curve.edges for model in models if (curve := model.curves.score_distribution)]
    return (min(each[0] for each in edges), max(each[-1] for each in edges)) if edges else None


def follow_up(form: Form, run: Any, columns: Columns | None) -> FollowUp:
    """`columns` are those of the run's dataset, if that is stored."""
    task, shown = TASKS[run.result.task], shown_as(run.result, run.request)
    models = [model for model in shown.models if model.metrics]
    metrics = questions.offered([shown.metric(name) for name in dict.fromkeys([*shown.main, *metric_names(models)])])
    threshold = whose = None
    if task.cuts_scores and (scored := [model for model in models if model.score_type]):
        now = scored[0].confusion_matrix and scored[0].confusion_matrix.threshold
        threshold = questions.cut(form, task, "as now", 0.5 if now is None else now, _span(scored))
        if threshold is not None and len(scored) > 1:
            whose = form.select("model", "For", [model.name for model in scored], empty="each model")
    sliced = questions.slices(form, columns, list(dict.fromkeys(part.by for part in models[0].slices)))
    contrasts = questions.contrasts(form, sliced, metrics)
    gates = questions.gates(form, metrics, sliced, [model.name for model in models])
    return FollowUp(threshold, whose, {name: each for name, each in sliced.items() if each}, contrasts, gates)
