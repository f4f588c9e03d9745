"""A run's predictions as the caller gets them: a row for each model and prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from evalserve_service.evaluation.proxies import without_placeholders
from evalserve_service.evaluation.work import PredictionTable
from evalserve_service.evidence.views import decoded, output_of
from evalserve_service.schemas.predictions import PROXY, Layout, ModelColumns
from evalserve_service.statistics.rows import Truth
from evalserve_service.tables.table import Part, Table
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.queries import NO_ROW


@dataclass(frozen=True)
class _LongPart:
    """One model's predictions on a part of the rows."""

    layout: Layout
    model: ModelColumns
    part: Part
    first_row: int
    n_rows: int  # without the rows that lack an output, which end the table
    needed: Sequence[str]  # of the part's columns
    columns: Sequence[str]

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        layout, model, task = self.layout, self.model, TASKS[self.layout.target.task]
        frame = without_placeholders(self.part.read(self.needed).head(self.n_rows), layout)
        rows = frame["row"] if "row" in frame else pl.int_range(frame.height, eager=True) + self.first_row
        found = frame.to_dict() | {
            "row": rows.cast(pl.Int64),
            "model": pl.repeat(model.name, frame.height, eager=True),
            "label": decoded(frame["label"], layout.target),
        }
        found |= {PROXY: decoded(frame[PROXY], layout.target)} if PROXY in frame else {}
        found |= {"proxy_score": frame[model.proxy]} if model.proxy else {}
        if "prediction" in self.columns:
            truth = Truth(frame.get_column(PROXY, default=frame["label"]).to_numpy(), len(layout.target.classes))
            predicted = task.predictions(truth, output_of(model, frame)).predicted
            called = decoded(pl.Series(predicted), layout.target)
            found["prediction"] = called.clear(len(called)) if "labels" in model.lacks else called
        names = task.score_names(layout.target)
        found |= {
            name: frame[own].fill_nan(None).replace(NO_ROW, None)
            for name, own in zip(names, model.scores, strict=False)
        }
        found |= {f"slice_{name}": frame[own].cast(pl.String) for name, own in layout.slices.items()}
        no_scores = pl.repeat(None, frame.height, dtype=pl.Float64, eager=True)
        chosen = pl.DataFrame({name: found.get(name, no_scores) for name in columns or self.columns})
        return chosen.with_columns(pl.selectors.enum().cast(pl.String), pl.selectors.list().cast(pl.List(pl.String)))


def long_table(predictions: PredictionTable) -> Table:
    """`prediction` is what the metrics count: with a threshold, not what the caller sent as that."""
    layout, table, task = predictions.layout, predictions.table, TASKS[predictions.layout.target.task]
    columns = [
        "row",
        *(name for name in ("row_id", "repeat", "fold") if name in table.columns),
        "model",
        *(name for name in ("query", *task.columns) if name in table.columns),
        *(name for name in ("label", "prediction") if f"{name}s" in (*task.needs, *task.takes)),
        *(task.score_names(layout.target) if any(each.scores for each in layout.models) else ()),
        *["proxy_score"] * bool(layout.models[0].proxy),
        *(name for name in (PROXY, "weight", "group") if name in table.columns),
        *(f"slice_{name}" for name in layout.slices),
    ]
    of_models = {column for model in layout.models for column in (*model.scores, model.predictions)}
    starts = list(accumulate((part.n_rows for part in table.parts), initial=0))
    n_scored = table.n_rows - layout.unscored.n
    parts: list[Part] = []
    for model in layout.models:
        others = of_models - {*model.scores, model.predictions}
        needed = [column for column in table.columns if column not in (*others, *layout.asked.values())]
        parts += [
            _LongPart(layout, model, part, start, min(part.n_rows, n_scored - start), needed, columns)
            for part, start in zip(table.parts, starts, strict=False)
            if start < n_scored
        ]
    return Table(columns, parts)
