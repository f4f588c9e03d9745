"""A run, whatever its kind, and the query for a list of runs."""

from datetime import datetime
from typing import Any, Literal

from evalserve_service.schemas.base import (
    Answer,
    Better,
    Problem,
    Verdict,
)
from evalserve_service.schemas.results import Metric
from evalserve_service.tasks.catalogue import TaskName

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(Answer):
    """Counted in fits; it never goes back. An evaluation in parts counts the parts read, and estimates `total`."""

    done: int
    total: int


class Provenance(Answer):
    versions: dict[str, str]
    """Of evalserve, Python and the libraries that computed the run."""
    data_sha256: str
    """Of the rows and columns that the run used, whatever form they came in. In parts, of what names them."""
    file_sha256: str | None = None
    """Of the uploaded file, if the data came from one."""
    dataset: str | None = None
    """The id of the dataset that the rows came from."""
    data_name: str | None = None
    """That dataset's name, or the uploaded file's."""
    dataset_rows: int | None = None
    """How many rows the dataset had when the run was accepted."""


class RunBase(Answer):
    id: str
    kind: str
    status: Status
    name: str | None
    tags: dict[str, str]
    created_at: datetime
    as_of: datetime
    """The time that the run's data stands for."""
    started_at: datetime | None
    finished_at: datetime | None
    progress: Progress
    request: dict[str, Any]
    """With defaults filled in, without bulk data."""
    provenance: Provenance
    error: Problem | None
    """Why the run failed."""


class HeadlineModel(Answer):
    name: str
    metrics: dict[str, Metric]
    """The main ones, the most telling first. For a curve, the test metric at its best value or largest size."""


class Headline(Answer):
    task: TaskName | None
    """Null for a drift check."""
    n: int
    better: Better | None = None
    """For a per-row task."""
    models: list[HeadlineModel]
    verdict: Verdict | None
    warnings: list[str]
    """Their codes."""
