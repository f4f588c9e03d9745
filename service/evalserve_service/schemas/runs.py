"""A run, whatever its kind, and lists of runs."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from evalserve_db.ids import ID_PATTERN
from evalserve_service.schemas.base import Answer, Name, Problem, Request, Task, Verdict
from evalserve_service.schemas.results import EvaluationResult, Metric
from evalserve_service.schemas.validation_results import (
    BiasVarianceResult,
    CrossValidationResult,
    LearningCurveResult,
    ValidationCurveResult,
)

Kind = Literal["evaluation", "cross_validation", "validation_curve", "learning_curve", "bias_variance"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
PageSize = Annotated[int, Field(ge=1, le=1000)]


def _compact_date(given: object) -> object:
    """Pydantic would take 20270101 for seconds since 1970."""
    return datetime.fromisoformat(given) if isinstance(given, str) and given.isdecimal() else given


def _key_and_value(tag: str) -> str:
    if ":" not in tag:
        raise ValueError("write a tag as key:value")
    return tag


Moment = Annotated[
    datetime,
    BeforeValidator(_compact_date),
    AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC)),
]
TagQuery = Annotated[str, AfterValidator(_key_and_value), Field(json_schema_extra={"pattern": ":"})]


class Progress(Answer):
    """Counted in fits. It never goes back."""

    done: int
    total: int


class Provenance(Answer):
    versions: dict[str, str]
    """Of evalserve, Python and the libraries that computed the run."""
    data_sha256: str
    """Of the rows and columns that the run used, whatever form they came in."""
    file_sha256: str | None = None
    """Of the uploaded file, if the data came from one."""


class RunBase(Answer):
    id: str
    kind: Kind
    status: Status
    name: str | None
    tags: dict[str, str]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    progress: Progress
    request: dict[str, Any]
    """With defaults filled in, without bulk data."""
    provenance: Provenance
    error: Problem | None
    """Why the run failed."""


class EvaluationRun(RunBase):
    kind: Literal["evaluation"]
    result: EvaluationResult | None


class CrossValidationRun(RunBase):
    kind: Literal["cross_validation"]
    result: CrossValidationResult | None


class ValidationCurveRun(RunBase):
    kind: Literal["validation_curve"]
    result: ValidationCurveResult | None


class LearningCurveRun(RunBase):
    kind: Literal["learning_curve"]
    result: LearningCurveResult | None


class BiasVarianceRun(RunBase):
    kind: Literal["bias_variance"]
    result: BiasVarianceResult | None


Run = Annotated[
    EvaluationRun | CrossValidationRun | ValidationCurveRun | LearningCurveRun | BiasVarianceRun,
    Field(discriminator="kind"),
]


class HeadlineModel(Answer):
    name: str
    metrics: dict[str, Metric]
    """The main ones, the most telling first. For a curve, the test measure at its best value or largest size."""


class Headline(Answer):
    task: Task
    n: int
    models: list[HeadlineModel]
    verdict: Verdict | None
    warnings: list[str]
    """Their codes."""


class RunSummary(RunBase):
    headline: Headline | None
    """Null unless the run has succeeded."""


class RunPage(Answer):
    items: list[RunSummary]
    next: str | None
    """The `cursor` of the next page, or null on the last."""


class RunFilter(Request):
    kind: Kind | None = None
    status: Status | None = None
    name: Name | None = None
    tag: Annotated[list[TagQuery], Field(max_length=10)] = []
    """`key:value`. Repeat it to ask for several tags at once."""
    created_after: Moment | None = None
    """In UTC unless it names an offset."""
    created_before: Moment | None = None
    limit: PageSize = 50
    cursor: Annotated[str, StringConstraints(pattern=ID_PATTERN)] | None = None
    """The `next` of the page before."""
