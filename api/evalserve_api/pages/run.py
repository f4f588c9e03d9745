"""A run's report, and the further questions that can be asked on it."""

from contextlib import suppress
from typing import Any

from fastapi import Request, Response

from evalserve_api.answers import JSON
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.rendering import from_form, page, router
from evalserve_api.routes.plots import RunInPath
from evalserve_api.run_types import Run
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.kinds import plots_of
from evalserve_service.plots.specs import plot_spec
from evalserve_service.runs.follow_up_form import FollowUp
from evalserve_service.schemas.datasets import Dataset
from evalserve_service.schemas.errors import InvalidRequest, NotFound
from evalserve_service.service import Project
from evalserve_service.tasks.catalogue import TASKS

_PLOTS_OF_A_CUT = ("confusion_matrix", "roc", "pr")
_PLOTS_OF_A_SLICE = ("slices", "contrasts")


def dataset_of(run: Run, project: Project) -> Dataset | None:
    with suppress(NotFound):
        return project.datasets.get(run.provenance.dataset or run.request.get("dataset") or "")
    return None


def _context(run: Run, project: Project) -> dict[str, Any]:
    """Only what still exists gets a link, or a question."""
    return {
        "run": run,
        "task": run.result and TASKS.get(run.result.task),
        "dataset": dataset_of(run, project),
        "has_predictions": run.result is not None and project.runs.has_predictions(run.id),
        "stored_runs": project.runs.names(run.request.get("runs") or []),
    }


@router.get("/runs/{run_id}")
@COMPUTING.route
def run_page(request: Request, run: RunInPath, project: CurrentProject) -> Response:
    return page(request, "run.html", plots=plots_of(run), given={}, **_context(run, project))


def _answer(request: Request, run: Run, project: Project) -> dict[str, Any]:
    question = from_form(FollowUp, request)
    if (answered := project.follow_ups.answer(run, question)) is None:
        return {"result": None}
    result, asked = answered
    wanted = (_PLOTS_OF_A_CUT if question.cut else ()) + (_PLOTS_OF_A_SLICE if question.slice else ())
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
    context = _context(run, project) | {"given": dict(request.query_params), "query": request.url.query}
    try:
        return page(request, "answer.html", refusal=None, **context, **_answer(request, run, project))
    except InvalidRequest as error:
        return page(request, "answer.html", 422, refusal=error.detail, result=None, **context)


@router.post("/runs/{run_id}/questions")
@COMPUTING.route
def keep_answer(request: Request, run: RunInPath, project: CurrentProject) -> Response:
    return Response(project.follow_ups.keep(run, from_form(FollowUp, request)).body, media_type=JSON)
