"""Named curves drawn over each other."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from evalserve_service.plots.plot import Row, Spec
from evalserve_service.plots.style import colour, group, layer, line_style, tooltip

_POINTS_PER_PLOT = 4000
_POINTS_PER_CURVE = 1000
_FEW_POINTS = 5


def overlay(curves: Mapping[str, list[Row]], x: Spec, y: Spec, *, interpolate: str = "linear", **tips: str) -> Spec:
    """A line per name, with a tooltip at each point, and a band where rows have `lower` and `upper`."""
    names = list(curves)
    most = min(_POINTS_PER_CURVE, _POINTS_PER_PLOT // len(names))
    rows = [{"series": name, **row} for name, curve in curves.items() for row in _thinned(curve, x, y, most)]
    present = {field for curve in curves.values() for row in curve[-1:] for field in row}
    titles = {x["field"]: x["title"], y["field"]: y["title"], **tips}
    tips = {field: title for field, title in titles.items() if field in present}
    by_name = colour("series", names)
    # Clipping halves a line that runs along the frame, so it is kept for lines that leave it.
    clip = _leaves_frame(rows, x) or _leaves_frame(rows, y)
    line = {"type": "line", "order": False, "interpolate": interpolate, "strokeWidth": 2, "clip": clip}
    is_sparse = all(len(curve) <= _FEW_POINTS for curve in curves.values())
    dots = {"type": "circle", "size": 40, "opacity": int(is_sparse), "aria": False, "clip": clip}
    layers = [
        layer(line, x=x, y=y, **line_style("series", names)),
        layer(dots, x=x, y=y, color=by_name, tooltip=tooltip("series", **tips)),
    ]
    if "lower" in present:
        band = {"type": "area", "opacity": min(0.15, 0.5 / len(names)), "clip": True}
        lower = y | {"field": "lower", "stack": None}
        layers.insert(0, layer(band, x=x, y=lower, y2={"field": "upper"}, color=by_name))
    return group(rows, *layers)


def filled_in(rows: Sequence[Row], field: str, grid: Sequence[float]) -> list[Row]:
    """Adds rows where `field` passes a grid value, so that a straight stretch can bend with its axis."""
    filled = list(rows[:1])
    for start, end in pairwise(rows):
        for place in grid[bisect_right(grid, start[field]) : bisect_left(grid, end[field])]:
            part = (place - start[field]) / (end[field] - start[field])
            filled.append({key: start[key] + part * (end[key] - start[key]) for key in end if key != "threshold"})
        filled.append(end)
    return filled


def _leaves_frame(rows: Sequence[Row], axis: Spec) -> bool:
    low, high = axis.get("scale", {}).get("domain", (-np.inf, np.inf))
    return not all(low <= row[axis["field"]] <= high for row in rows)


def _thinned(rows: list[Row], x: Spec, y: Spec, most: int) -> list[Row]:
    """At most `most` of the rows, evenly spaced along the line as it is drawn, and with its corners."""
    if len(rows) <= most:
        return rows
    travelled = np.cumsum(_steps(rows, x) + _steps(rows, y))
    ends = np.searchsorted(travelled, np.linspace(0, travelled[-1], most // 2 - 1)).clip(1, len(rows) - 1)
    return [rows[index] for index in np.unique([0, *(ends - 1), *ends, len(rows) - 1])]


def _steps(rows: list[Row], axis: Spec) -> np.ndarray:
    values = np.array([row[axis["field"]] for row in rows], dtype=float)
    if axis.get("scale", {}).get("type") == "log":
        values = np.log(values)
    steps: np.ndarray = np.abs(np.diff(values, prepend=values[0])) / (np.ptp(values) or 1)
    return steps
