"""A dataset's page: what it holds, and the form that starts a run on it."""

from fastapi import Request, Response

from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.columns import column_choices
from evalserve_api.pages.rendering import page, router
from evalserve_service.models.catalogue import model_types
from evalserve_service.profiling.plot import projection_spec
from evalserve_service.profiling.profile import profile_of
from evalserve_service.tasks.catalogue import OWN_COLUMNS, TASKS

_TASKS = [
    {
        "name": name,
        "description": task.description,
        "words": task.form_words(),
        "outputs": [each._asdict() for each in task.form],
    }
    for name, task in TASKS.items()
]


@router.get("/datasets/{dataset_id}")
@COMPUTING.route
def dataset_page(dataset_id: str, request: Request, project: CurrentProject) -> Response:
    overview = project.datasets.table(dataset_id)[0].overview()
    table, described = overview.frame, profile_of(overview)
    columns = column_choices(table, described.columns)
    return page(
        request,
        "dataset.html",
        dataset=project.datasets.get(dataset_id),
        profile=described,
        projection=described.pca and projection_spec(described.pca),
        first_rows=table.head(5),
        columns=columns,
        tasks=_TASKS,
        own_columns=OWN_COLUMNS,
        has_outputs=any(column.is_output for column in columns),
        model_types=[model for model in model_types() if model.type != "baseline"],  # which every report has anyway
    )
