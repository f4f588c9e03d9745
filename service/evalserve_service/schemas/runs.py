"""A run, whatever its kind, and the query for a list of runs."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from evalserve_service.schemas.base import (
    MOST_TAGS,
    Answer,
    Better,
    Moment,
    Name,
    Problem,
    Request,
    TagValue,
    TaskName,
    Verdict,
    example,
)
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.results import Metric

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
PageSize = Annotated[int, Field(ge=1, le=1000)]
_A_CURSOR = MustBe("the `next` of the page before")
DatasetCursor = Annotated[str, StringConstraints(pattern=r"^\w{1,32}$"), _A_CURSOR]


def _key_and_value(tag: str) -> str:
    if ":" not in tag:
        raise ValueError("write a tag as key:value")
    return tag


TagQuery = Annotated[str, AfterValidator(_key_and_value), Field(json_schema_extra={"pattern": ":"})]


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
    task: TaskName
    n: int
    better: Better | None = None
    """For a per-row task."""
    models: list[HeadlineModel]
    verdict: Verdict | None
    warnings: list[str]
    """Their codes."""


class RunPatch(Request):
    """A JSON merge patch (RFC 7396): a field that is left out stays, and null removes."""

    model_config = example(name="Churn, March", tags={"stage": "champion"})
    null_is_default = False

    name: Name | None = None
    tags: Annotated[dict[Name, TagValue | None], Field(max_length=2 * MOST_TAGS)] | None = None
    as_of: Moment | None = None
    """Null sets it back to `created_at`."""


class RunChoice(Request):
    """Which runs."""

    kind: str | None = None
    status: Status | None = None
    name: Name | None = None
    tag: Annotated[list[TagQuery], Field(max_length=10)] = []
    """`key:value`. Repeat it to ask for several tags at once."""
    created_after: Moment | None = None
    """In UTC unless it names an offset."""
    created_before: Moment | None = None
    as_of_after: Moment | None = None
    as_of_before: Moment | None = None
    q: Name | None = None
    """Text that the name or a tag, written as key:value or key: value, contains, in any letter case."""


class RunQuery(RunChoice):
    limit: PageSize = 50
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$"), _A_CURSOR] | None = None
    """The `next` of the page before."""
