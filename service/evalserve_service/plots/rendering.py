"""Vega-Lite specs as pictures.

The converter holds Python's global lock while it works, and aborts its process on text that it cannot lay out, so it
runs in a child.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from typing import Literal

from evalserve_service.plots.plot import Spec
from evalserve_service.plots.text import drawable
from evalserve_service.schemas.errors import OverLimit

_MOST_SECONDS = 60


def render(spec: Spec, picture: Literal["svg", "png"], caption: str | None = None) -> bytes:
    """A picture travels without its page, so the `caption` says what it is of."""
    title = spec["title"] | {"subtitle": [*drawable([caption] if caption else []), *spec["title"]["subtitle"]]}
    return _convert(picture, spec | {"title": title})


def render_all(specs: Sequence[Spec]) -> list[str]:
    """As SVG."""
    pictures: list[str] = json.loads(_convert("svgs", specs, _MOST_SECONDS + len(specs))) if specs else []
    return pictures


@cache
def vega_bundle() -> bytes:
    """Vega, Vega-Lite and Vega-Embed as one script, for drawing specs in a browser."""
    return _convert("javascript", None)


def _convert(product: str, given: object, seconds: int = _MOST_SECONDS) -> bytes:
    command, sent = [sys.executable, "-P", "-m", "evalserve_service.plots.converter", product], json.dumps(given)
    try:
        return subprocess.run(command, input=sent.encode(), stdout=subprocess.PIPE, check=True, timeout=seconds).stdout
    except subprocess.TimeoutExpired as error:
        other = "markdown" if product == "svgs" else "vega-lite"
        raise OverLimit(f"Drawing takes over {seconds} s. Ask for format={other}.", "/format") from error
