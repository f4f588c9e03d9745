"""The list of a run's plots, and the choice of how to draw one."""

from typing import Literal

from evalserve_service.schemas.base import Answer, Name, Request


class PlotInfo(Answer):
    name: str
    title: str
    description: str
    """How to read the plot."""
    model: str | None
    """The model that the plot shows. Null if the plot covers the whole run."""
    metrics: list[str]
    """The allowed values of `metric`, with the default first. Empty if the plot has no choice of metric."""


class PlotList(Answer):
    items: list[PlotInfo]


class PlotChoice(Request):
    format: Literal["vega-lite", "svg", "png"] = "vega-lite"
    metric: Name | None = None
    """The metric to show, for a plot that lists `metrics`."""
