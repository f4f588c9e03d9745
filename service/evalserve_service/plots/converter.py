"""The program that `rendering` runs: a spec on standard input, what was asked for on standard output."""

import json
import sys

import vl_convert


def convert(product: str) -> bytes:
    if product == "javascript":
        return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
    svg = vl_convert.vegalite_to_svg(json.load(sys.stdin.buffer), allowed_base_urls=[])
    return svg.encode() if product == "svg" else vl_convert.svg_to_png(svg, scale=2)


if __name__ == "__main__":
    sys.stdout.buffer.write(convert(sys.argv[1]))
