"""A model over time."""

from fastapi import Request, Response

from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.home import tag_filter
from evalserve_api.pages.rendering import from_form, page, router
from evalserve_api.routes.plots import stored_run
from evalserve_api.run_types import HistoryFilter, RunFilter, RunPage
from evalserve_service.runs.history import History
from evalserve_service.runs.history_plot import history_spec


@router.get("/history")
@COMPUTING.route
def history_page(request: Request, project: CurrentProject) -> Response:
    filters = tag_filter(request)
    newest = RunPage(**project.runs.page(from_form(RunFilter, request, limit=1, status="succeeded", **filters))).items
    metrics: dict[str, object] = {}
    for run in newest:
        for model in (
            *(run.headline.models if run.headline else ()),
            *getattr(stored_run(run.id, project).result, "models", ()),
        ):
            metrics |= model.metrics
    given = dict(request.query_params)
    if not (metric := given.get("metric") or next(iter(metrics), None)):
        return page(request, "history.html", given=given, metrics=[], points=[])
    query = from_form(HistoryFilter, request, metric=metric, **filters)
    history = History(project.summaries, query)
    found = history.page(latest=True)
    return page(
        request,
        "history.html",
        given=given | {"metric": metric},
        metrics=list(metrics | {metric: None}),
        points=found.items[::-1],
        plot=history_spec(found.items, history.metric.name, query.reference_until, is_cut_short=bool(found.next)),
    )
