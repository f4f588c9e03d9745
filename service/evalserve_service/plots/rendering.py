"""Vega-Lite specs as pictures.

The converter holds Python's global lock while it works, and aborts its process on text that it cannot lay out, so it
runs in a child.
"""

import json
import subprocess
import sys
from functools import cache
from typing import Literal

from evalserve_service.errors import OverLimit
from evalserve_service.plots.plot import Spec

_MOST_SECONDS = 60


def render(spec: Spec, picture: Literal["svg", "png"]) -> bytes:
    return _convert(picture, json.dumps(spec).encode())


@cache
def vega_bundle() -> bytes:
    """Vega, Vega-Lite and Vega-Embed as one script, for drawing specs in a browser."""
    return _convert("javascript", b"")


def _convert(product: str, given: bytes) -> bytes:
    command = [sys.executable, "-P", "-m", "evalserve_service.plots.converter", product]
    try:
        return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True, timeout=_MOST_SECONDS).stdout
    except subprocess.TimeoutExpired as error:
        detail = f"The plot is too large to draw as a picture within {_MOST_SECONDS} s. Ask for format=vega-lite."
        raise OverLimit(detail, "/format") from error
