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
    """The run's progress, counted in model fits. It never decreases. A large evaluation that runs in parts counts the
    parts read instead, and its `total` is an estimate."""

    done: int
    total: int


class Provenance(Answer):
    versions: dict[str, str]
    """The versions of evalserve, Python and the libraries that computed the run."""
    data_sha256: str
    """The SHA-256 hash of the rows and columns that the run used, whatever their file format. For a large evaluation
    that runs in parts, it is a checksum of the list of files."""
    file_sha256: str | None = None
    """The SHA-256 hash of the uploaded file, if the data came from one."""
    dataset: str | None = None
    """The id of the dataset that the rows came from."""
    data_name: str | None = None
    """The name of the dataset or of the uploaded file."""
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
    """The time that the run's data refers to."""
    started_at: datetime | None
    finished_at: datetime | None
    progress: Progress
    request: dict[str, Any]
    """The request, with defaults filled in and bulk data left out."""
    provenance: Provenance
    error: Problem | None
    """Why the run failed."""


class HeadlineModel(Answer):
    name: str
    metrics: dict[str, Metric]
    """The main metrics, most important first. For a curve, this is the test metric at the best parameter value or the
    largest training size."""


class Headline(Answer):
    task: TaskName | None
    """The run's task. Null for a drift check."""
    n: int
    n_dropped_with_label: int | None = None
    """For an evaluation: how many more rows have a label, but were dropped, mostly for lack of an output."""
    better: Better | None = None
    """For a per-row task: whether higher or lower scores are better."""
    models: list[HeadlineModel]
    verdict: Verdict | None
    warnings: list[str]
    """The codes of the run's warnings."""
