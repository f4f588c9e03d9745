"""The program that `rendering` runs: JSON on standard input, what was asked for on standard output."""

import json
import sys
from typing import Any

import vl_convert

_NO_FONT = "The server has no font for some letters. The SVG shows them."
_UNASSIGNED = "\u0378"


def _svg(spec: Any) -> str:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def _drawn(letter: str) -> bytes:
    text = f'<text y="15" font-family="Liberation Sans">{letter}</text>'
    return vl_convert.svg_to_png(f'<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20">{text}</svg>')


def _png(spec: Any) -> bytes:
    svg = _svg(spec)
    if _drawn(_UNASSIGNED) in map(_drawn, {letter for letter in svg if letter > _UNASSIGNED and letter.isalpha()}):
        spec["title"]["subtitle"].append(_NO_FONT)
        svg = _svg(spec)
    return vl_convert.svg_to_png(svg, scale=2)


def convert(product: str, given: Any) -> bytes:
    if product == "javascript":
        return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
    if product == "svgs":
        return json.dumps(list(map(_svg, given))).encode()
    return _svg(given).encode() if product == "svg" else _png(given)


if __name__ == "__main__":
    sys.stdout.buffer.write(convert(sys.argv[1], json.load(sys.stdin.buffer)))
