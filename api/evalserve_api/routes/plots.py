"""A run's plots."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Response
from pydantic import TypeAdapter
from pydantic_core import to_json

from evalserve_api.answers import JSON
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING, PICTURES
from evalserve_api.problems import problems
from evalserve_api.run_types import Run
from evalserve_service.kinds import KINDS, plots_of
from evalserve_service.plots.plot import Spec
from evalserve_service.plots.rendering import render
from evalserve_service.plots.schemas import PlotChoice, PlotInfo, PlotList
from evalserve_service.plots.specs import plot_spec
from evalserve_service.schemas.errors import Conflict

router = APIRouter(prefix="/v1/runs", tags=["Plots"])

_RUN: TypeAdapter[Run] = TypeAdapter(Run)
_PICTURES = {"svg": "image/svg+xml", "png": "image/png"}
PLOT_FORMATS = {JSON: {"schema": {"type": "object"}}} | {
    media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in _PICTURES.values()
}


def stored_run(run_id: str, project: CurrentProject) -> Run:
    return _RUN.validate_json(project.runs.get(run_id).body)


RunInPath = Annotated[Run, Depends(COMPUTING.route(stored_run))]


def plot_response(spec: Spec, format: Literal["vega-lite", "svg", "png"], caption: str | None = None) -> Response:
    if format == "vega-lite":
        return Response(to_json(spec, inf_nan_mode="null"), media_type=JSON)
    return Response(render(spec, format, caption), media_type=_PICTURES[format])


@router.get("/{run_id}/plots", summary="List a run's plots", responses=problems(404, 429))
def list_plots(run: RunInPath) -> PlotList:
    return PlotList(items=[PlotInfo.model_validate(plot, from_attributes=True) for plot in plots_of(run)])


@router.get(
    "/{run_id}/plots/{name}",
    summary="Get a plot as Vega-Lite, SVG or PNG",
    response_class=Response,
    responses={200: {"description": "The plot", "content": PLOT_FORMATS}, **problems(404, 409, 429)},
)
async def get_plot(
    run_id: str,
    name: Annotated[str, Path(description="The plot's name, from the list of the run's plots", examples=["roc"])],
    choice: Annotated[PlotChoice, Query()],
    project: CurrentProject,
) -> Response:
    def draw() -> Response:
        run = stored_run(run_id, project)
        if run.result is None:
            raise Conflict(f"The run's status is {run.status}; only a run that has succeeded has plots.")
        caption = f"{(run.name or KINDS[run.kind].title.capitalize())[:36]} · run {run.id}"
        return plot_response(plot_spec(plots_of(run), name, choice.metric), choice.format, caption)

    return await (COMPUTING if choice.format == "vega-lite" else PICTURES).run(draw)
