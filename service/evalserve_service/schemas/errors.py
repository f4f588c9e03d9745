"""What can go wrong with a request. The API layer gives each class its HTTP status."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class ServiceError(Exception):
    """A refusal whose `detail` names the cause and the fix; `pointer` is a JSON Pointer into the request."""

    code = "error"

    def __init__(
        self, detail: str, pointer: str | None = None, code: str | None = None, may_pass: bool = False
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.pointer = pointer
        self.code = code or self.code
        self.may_pass = may_pass  # an outage, which trying again may outlast
        self.fields = [] if pointer is None else [(pointer, detail)]  # each fault's pointer and detail


class InvalidRequest(ServiceError):
    code = "invalid_request"


class OverLimit(InvalidRequest):
    """More rows, classes, fits or the like than a setting allows."""

    code = "over_limit"


class NoRowLeft(InvalidRequest):
    """Of the rows at hand. Other parts of a table may have some."""


class NoCut(InvalidRequest):
    """A gate on a metric from counts, for a model whose threshold nobody has chosen."""


class TooLarge(ServiceError):
    """More bytes than a setting allows."""

    code = "too_large"


class NotFound(ServiceError):
    code = "not_found"


class Conflict(ServiceError):
    code = "conflict"


class Changed(ServiceError):
    """The caller's copy is out of date."""

    code = "changed"


class Busy(ServiceError):
    code = "busy"


class BrokenPlugin(Exception):
    """It stops the start."""


def quoted(value: object, most: int = 60) -> str:
    """A caller's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= most else f"{text[: most - 3]}..."


def listed(values: Iterable[object], most: int = 12) -> str:
    first = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a space before it; or nothing if none is near."""
    spellings = {each[:100].casefold(): each for each in known}
    close = get_close_matches(name[:100].casefold(), spellings, 1, 0.65)
    return f" Did you mean {quoted(spellings[close[0]])}?" if close else ""


def pointer_to(*steps: str | int) -> str:
    """A JSON Pointer (RFC 6901)."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
