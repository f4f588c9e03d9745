"""What can go wrong with a request. The API layer gives each class its HTTP status."""

from collections.abc import Iterable
from itertools import islice


class ServiceError(Exception):
    """A refusal whose `detail` names the cause and the mend; `pointer` is a JSON Pointer into the request."""

    code = "error"

    def __init__(self, detail: str, pointer: str | None = None, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.pointer = pointer
        self.code = code or self.code


class InvalidRequest(ServiceError):
    code = "invalid_request"


class OverLimit(InvalidRequest):
    """More rows, classes, fits or the like than a setting allows."""

    code = "over_limit"


class TooLarge(ServiceError):
    """More bytes than a setting allows."""

    code = "too_large"


class NotFound(ServiceError):
    code = "not_found"


class Conflict(ServiceError):
    code = "conflict"


class Busy(ServiceError):
    code = "busy"


def quoted(value: object) -> str:
    """A caller's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(values: Iterable[object], most: int = 12) -> str:
    first = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def pointer_to(*steps: str | int) -> str:
    """A JSON Pointer (RFC 6901)."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
