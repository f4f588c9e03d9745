"""The service's errors, reworded for a Python call."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from evalserve._encoding import RowsInTwoOrders
from evalserve_service.schemas.errors import ServiceError

_REWORDINGS = {" /docs lists the fields.": "", " (see errors for more)": "", "JSON object": "dict"}


class InvalidInput(ValueError):
    """The input was refused. The message gives the cause and the fix.

    `argument` names the argument at fault, as in `gates[0]['metric']`.
    """

    def __init__(self, message: str, argument: str | None = None) -> None:
        super().__init__(message)
        self.argument = argument


def _argument(pointer: str) -> str:
    name, *steps = (step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])
    keys = "".join(f"[{step}]" if step.isdigit() else f"[{step!r}]" for step in steps)
    return ("data" if name in ("file", "dataset") else name) + keys


@contextmanager
def as_invalid_input() -> Iterator[None]:
    try:
        yield
    except RowsInTwoOrders as error:
        raise InvalidInput(str(error)) from None
    except ServiceError as error:
        message, argument = error.detail, _argument(error.pointer) if error.pointer else None
        for old, new in _REWORDINGS.items():
            message = message.replace(old, new)
        if argument and message.startswith(str(error.pointer)):
            message = argument + message.removeprefix(str(error.pointer))
        elif argument and not re.search(rf"\b{re.escape(argument)}(?!\w)", message):
            message = f"{argument}: {message}"
        raise InvalidInput(message, argument) from None
