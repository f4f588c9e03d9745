"""A run's report, to be handed on."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING, PICTURES
from evalserve_api.pages.report_rows import rows_for_report
from evalserve_api.problems import problems
from evalserve_api.routes.plots import stored_run
from evalserve_service.report.html import report_file
from evalserve_service.report.markdown import markdown
from evalserve_service.schemas.base import Request
from evalserve_service.schemas.errors import Conflict

router = APIRouter(prefix="/v1/runs", tags=["Runs"])

_TEXT = {"schema": {"type": "string"}}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


class ReportChoice(Request):
    format: Literal["html", "markdown"] = "html"
    """`html` is one self-contained file with every plot. `markdown` has the verdict and the tables."""


@router.get(
    "/{run_id}/report",
    summary="Get a run's report as one file",
    response_class=Response,
    responses={
        200: {"description": "The report", "content": {"text/html": _TEXT, "text/markdown": _TEXT}},
        **problems(404, 409, 429),
    },
)
async def get_report(run_id: str, choice: Annotated[ReportChoice, Query()], project: CurrentProject) -> Response:
    is_html = choice.format == "html"

    def write() -> Response:
        run = stored_run(run_id, project)
        if run.result is None:
            raise Conflict(f"The run's status is {run.status}; only a run that has succeeded has a report.")
        headers = {
            "Content-Disposition": f'inline; filename="report-{run.id}.{"html" if is_html else "md"}"',
            "Content-Security-Policy": _POLICY,
        }
        text = report_file(run, rows_for_report(run, project)) if is_html else markdown(run)
        return Response(text, headers=headers, media_type=f"text/{choice.format}")

    return await (PICTURES if is_html else COMPUTING).run(write)
