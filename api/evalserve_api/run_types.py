"""The types of the OpenAPI schema that name every kind of run."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from evalserve_service.evaluation.run_schemas import Headline, RunBase
from evalserve_service.kinds import KINDS
from evalserve_service.runs.history_schemas import HistoryQuery
from evalserve_service.runs.queries import RunQuery
from evalserve_service.schemas.base import Answer

if TYPE_CHECKING:
    Kind = str
    Run = Any
else:
    Kind = Literal[tuple(KINDS)]
    Run = Annotated[reduce(or_, (kind.run for kind in KINDS.values())), Field(discriminator="kind")]


class RunSummary(RunBase):
    kind: Kind
    headline: Headline | None
    """The run's main results. Null unless the run has succeeded."""


class RunPage(Answer):
    items: list[RunSummary]
    next: str | None
    """The `cursor` for the next page. Null on the last page."""


class RunFilter(RunQuery):
    kind: Kind | None = None


class HistoryFilter(HistoryQuery):
    kind: Kind | None = None
