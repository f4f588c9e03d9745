"""What a caller may ask of, and change in, the stored runs."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from evalserve_service.evaluation.run_schemas import Status
from evalserve_service.schemas.base import MOST_TAGS, Moment, Name, Request, TagValue, example
from evalserve_service.schemas.faults import MustBe

PageSize = Annotated[int, Field(ge=1, le=1000)]
_A_CURSOR = MustBe("the `next` value of the previous page")
DatasetCursor = Annotated[str, StringConstraints(pattern=r"^\w{1,32}$"), _A_CURSOR]


def _key_and_value(tag: str) -> str:
    if ":" not in tag:
        raise ValueError("write a tag as key:value")
    return tag


TagQuery = Annotated[str, AfterValidator(_key_and_value), Field(json_schema_extra={"pattern": ":"})]


class RunPatch(Request):
    """A JSON merge patch (RFC 7396). A field that is left out keeps its value, and null removes the value."""

    model_config = example(name="Churn, March", tags={"stage": "champion"})
    null_is_default = False

    name: Name | None = None
    tags: Annotated[dict[Name, TagValue | None], Field(max_length=2 * MOST_TAGS)] | None = None
    as_of: Moment | None = None
    """The time that the run's data refers to. Null resets it to `created_at`."""


class RunChoice(Request):
    """Which runs."""

    kind: str | None = None
    status: Status | None = None
    name: Name | None = None
    tag: Annotated[list[TagQuery], Field(max_length=10)] = []
    """Keep only runs with this tag, written as `key:value`. Repeat the parameter to require several tags."""
    created_after: Moment | None = None
    """Keep only runs created after this time. A time without an offset is in UTC."""
    created_before: Moment | None = None
    as_of_after: Moment | None = None
    as_of_before: Moment | None = None
    q: Name | None = None
    """Text to search for in each run's name and tags, ignoring case. A tag is matched as key:value or key: value."""

    def terms(self) -> dict[str, list[str]]:
        """The texts to search for, each with the kinds of run that match it whatever their names."""
        return {self.q: []} if self.q else {}


class RunQuery(RunChoice):
    limit: PageSize = 50
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$"), _A_CURSOR] | None = None
    """The `next` value of the previous page."""
