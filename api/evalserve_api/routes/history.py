"""A metric over time."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from evalserve_api.answers import JSON, json_response
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING, PICTURES
from evalserve_api.problems import problems
from evalserve_api.routes.plots import PLOT_FORMATS, plot_response
from evalserve_api.routes.runs import refuse_repeats
from evalserve_api.run_types import HistoryFilter
from evalserve_service.runs.history import History
from evalserve_service.runs.history_plot import history_spec
from evalserve_service.runs.history_schemas import HistoryPage

router = APIRouter(prefix="/v1", tags=["Runs"])

_PICTURES = {media_type: content for media_type, content in PLOT_FORMATS.items() if media_type != JSON}


@router.get(
    "/history",
    summary="Track a metric across runs, and see where it has changed",
    response_model=HistoryPage | dict[str, Any],
    responses={200: {"description": "A page of points, or a plot", "content": _PICTURES}, **problems(429)},
)
async def get_history(query: Annotated[HistoryFilter, Query()], request: Request, project: CurrentProject) -> Response:
    refuse_repeats(request)

    def answer() -> Response:
        history = History(project.summaries, query)
        if query.format == "json":
            return json_response(history.page())
        page = history.page(latest=True)
        spec = history_spec(page.items, history.metric.name, query.reference_until, is_cut_short=page.next is not None)
        return plot_response(spec, query.format)

    return await (PICTURES if query.format in ("svg", "png") else COMPUTING).run(answer)
