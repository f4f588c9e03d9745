"""Vega-Lite specs as pictures.

The converter holds Python's global lock while it works, and aborts its process on text that it cannot lay out, so it
runs in a child.
"""

import json
import subprocess
import sys
from functools import cache
from threading import BoundedSemaphore
from typing import Literal

from evalserve_service.errors import Busy
from evalserve_service.plots.plot import Spec

_SLOTS = BoundedSemaphore(2)
_PATIENCE_SECONDS = 60


def render(spec: Spec, picture: Literal["svg", "png"]) -> bytes:
    return _convert(picture, json.dumps(spec).encode())


@cache
def vega_bundle() -> bytes:
    """Vega, Vega-Lite and Vega-Embed as one script, for drawing specs in a browser."""
    return _convert("javascript", b"")


def _convert(product: str, given: bytes) -> bytes:
    if not _SLOTS.acquire(timeout=_PATIENCE_SECONDS):
        raise Busy("Too many pictures are being drawn. Try again, or ask for format=vega-lite.")
    try:
        command = [sys.executable, "-P", "-m", "evalserve_service.plots.converter", product]
        done = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True, timeout=_PATIENCE_SECONDS)
    finally:
        _SLOTS.release()
    return done.stdout
