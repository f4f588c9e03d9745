"""The list of a run's plots, and the choice of how to draw one."""

from typing import Literal

from evalserve_service.schemas.base import Answer, Name, Request


class PlotInfo(Answer):
    name: str
    title: str
    description: str
    """How to read it."""
    model: str | None
    """Null if the plot is of the whole run."""
    metrics: list[str]
    """What `metric` may be, the default first. Empty if the plot takes none."""


class PlotList(Answer):
    items: list[PlotInfo]


class PlotChoice(Request):
    format: Literal["vega-lite", "svg", "png"] = "vega-lite"
    metric: Name | None = None
    """For a plot that lists `metrics`: the one to show."""
