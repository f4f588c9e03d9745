"""What the library's functions return. The code for plots and reports is loaded when one is first asked for."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evalserve._errors import InvalidInput, as_invalid_input
from evalserve._reading import RunReading
from evalserve._text import Json
from evalserve_service.evaluation.downloads import long_table
from evalserve_service.evaluation.work import PredictionTable
from evalserve_service.plots.rendering import render
from evalserve_service.plots.schemas import PlotInfo
from evalserve_service.plots.specs import plot_spec
from evalserve_service.schemas.errors import InvalidRequest


def _file(path: str | os.PathLike[str], endings: Collection[str]) -> tuple[Path, str]:
    if (ending := (file := Path(path)).suffix.lower()) not in endings:
        raise InvalidInput(f"{file.name!r} must end in one of {', '.join(endings)}.", "path")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file, ending


@dataclass(frozen=True)
class Plot:
    """A plot that displays itself in a notebook. `spec` is its Vega-Lite spec, including the data."""

    name: str
    spec: Json = field(repr=False)

    def _repr_svg_(self) -> str:
        return render(self.spec, "svg").decode()

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Save the plot as SVG, PNG or a Vega-Lite spec. `path` must end in .svg, .png or .json."""
        file, ending = _file(path, (".svg", ".png", ".json"))
        is_spec, is_png = ending == ".json", ending == ".png"
        file.write_bytes(json.dumps(self.spec).encode() if is_spec else render(self.spec, "png" if is_png else "svg"))
        return file


class Result(RunReading):
    """A finished run. It is also a mapping, with the keys that the service's JSON has."""

    def __init__(self, run: Any, predictions: PredictionTable | None) -> None:
        self._run, self._predictions, self.id = run, predictions, run.id

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._run.kind, self._run.model_dump_json(by_alias=True), self._predictions)

    @cached_property
    def _document(self) -> Json:
        document: Json = self._run.model_dump(mode="json", by_alias=True)
        return document

    def _rows(self, pointer: str | None = None) -> PredictionTable:
        if self._predictions is None:
            raise InvalidRequest(
                "The result holds no predictions: the run is a curve, or store_predictions was False.", pointer
            )
        return self._predictions

    def _html_report(self) -> str:
        from evalserve_service.report.html import NO_ROWS, report_file, rows_of

        return report_file(self._run, rows_of(self._predictions) if self._predictions else NO_ROWS)

    def plots(self) -> list[Json]:
        """List each plot's `name`, `title`, `description`, `model`, and the `metrics` that it can show."""
        from evalserve_service.kinds import plots_of

        return [PlotInfo.model_validate(plot, from_attributes=True).model_dump() for plot in plots_of(self._run)]

    def plot(self, name: str, metric: str | None = None) -> Plot:
        """Get one of the plots that `plots()` lists."""
        from evalserve_service.kinds import plots_of

        with as_invalid_input():
            return Plot(name, plot_spec(plots_of(self._run), name, metric))

    def save_report(self, path: str | os.PathLike[str]) -> Path:
        """Save the report as one HTML file with all plots, or as Markdown. `path` must end in .html or .md."""
        from evalserve_service.report.markdown import markdown

        file, ending = _file(path, (".html", ".md"))
        file.write_text(self._html_report() if ending == ".html" else markdown(self._run), "utf-8")
        return file

    def predictions(self) -> list[Json]:
        """The predictions, as one dict per model and row. A cross-validation gives its out-of-fold predictions."""
        with as_invalid_input():
            return long_table(self._rows()).read().to_dicts()


def _restored(kind: str, run: str, predictions: PredictionTable | None) -> Result:
    from evalserve_service.kinds import KINDS

    return Result(KINDS[kind].run.model_validate_json(run), predictions)
