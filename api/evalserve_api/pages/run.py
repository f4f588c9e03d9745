"""A run's report, and the further questions that can be asked on it."""

from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from fastapi import Request, Response

from evalserve_api.answers import JSON
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.forms.follow_up import follow_up
from evalserve_api.pages.forms.form import Form
from evalserve_api.pages.forms.refusals import show_refusal
from evalserve_api.pages.forms.rows import columns_of
from evalserve_api.pages.history import series_of
from evalserve_api.pages.rendering import page, router
from evalserve_api.routes.plots import RunInPath
from evalserve_api.run_types import Run, RunSummary
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.kinds import plots_of
from evalserve_service.plots.specs import plot_spec
from evalserve_service.runs.follow_ups import FollowUp
from evalserve_service.schemas.datasets import Dataset
from evalserve_service.schemas.errors import InvalidRequest, NotFound
from evalserve_service.service import Project

_PLOTS_OF_A_CUT = ("confusion_matrix", "roc", "pr")
_PLOTS_OF_A_SLICE = ("slices", "contrasts")
_MOST_SOURCES = 50


def dataset_of(run: Run, project: Project) -> Dataset | None:
    with suppress(NotFound):
        return project.datasets.get(run.provenance.dataset or run.request.get("dataset") or "")
    return None


def _question(request: Request, run: Run, project: Project) -> tuple[Form, FollowUp]:
    if not hasattr(run.result, "models") or not project.runs.has_predictions(run.id):
        raise NotFound("This run holds no predictions, so a further question needs a new run.")
    dataset = dataset_of(run, project) if run.provenance.dataset else None
    form = Form(parse_qs(request.url.query, keep_blank_values=True), is_sent=True)
    return form, follow_up(form, run, columns_of(project, dataset.id) if dataset else None)


@router.get("/runs/{run_id}")
@COMPUTING.route
def run_page(request: Request, run: RunInPath, project: CurrentProject) -> Response:
    """Only what still exists gets a link, or a question."""
    form = None
    with suppress(NotFound):
        form = _question(request, run, project)[0]
    sources = [RunSummary(**each) for each in project.runs.listed((run.request.get("runs") or [])[:_MOST_SOURCES])]
    dataset, others = dataset_of(run, project), {}
    for each in filter(None, map(run.request.get, ("join", "reference"))):
        with suppress(NotFound):
            others[each["dataset"]] = project.datasets.get(each["dataset"] or "").name or each["dataset"]
    return page(
        request,
        "run.html",
        run=run,
        plots=plots_of(run),
        dataset=dataset,
        form=form,
        sources=sources,
        other_datasets=others,
        series=series_of(run),
    )


def _answer(run: Run, project: Project, question: FollowUp, has_slice: bool) -> dict[str, Any]:
    if (answered := project.follow_ups.answer(run, question)) is None:
        return {"result": None}
    result, asked = answered
    wanted = _PLOTS_OF_A_CUT * (question.threshold is not None) + _PLOTS_OF_A_SLICE * has_slice
    plots = [
        plot
        for plot in EVALUATION.plots(result, asked)
        if plot.name.rstrip("0123456789").removesuffix("_") in wanted
        and question.model in (None, plot.model or question.model)
    ]
    plots.sort(key=lambda plot: plot.model is None)
    return {"result": result, "asked": asked, "figures": [(plot, plot_spec(plots, plot.name)) for plot in plots[:8]]}


@router.get("/runs/{run_id}/questions")
@COMPUTING.route
def answer_page(request: Request, run: RunInPath, project: CurrentProject) -> Response:
    form, question = _question(request, run, project)
    asks = {name for name in ("cut", "slice", "gate") if name in form.controls and form.controls[name].values}
    answer: dict[str, Any] = {}
    try:
        answer = _answer(run, project, question, "slice" in asks) if asks and form.is_valid else {}
    except InvalidRequest as error:
        show_refusal(form, error)
    return page(request, "answer.html", run=run, form=form, query=request.url.query, **answer)


@router.post("/runs/{run_id}/questions")
@COMPUTING.route
def keep_answer(request: Request, run: RunInPath, project: CurrentProject) -> Response:
    form, question = _question(request, run, project)
    if not form.is_valid:
        raise InvalidRequest("The question is not complete.")
    return Response(project.follow_ups.keep(run, question).body, media_type=JSON)


@router.post("/runs/{run_id}/again")
@COMPUTING.route
def run_again(run: RunInPath, project: CurrentProject) -> Response:
    return Response(project.follow_ups.again(run).body, media_type=JSON)
