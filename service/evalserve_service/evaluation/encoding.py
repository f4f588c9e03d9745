"""From checked inputs to the table of predictions that a layout describes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import polars as pl

from evalserve_service.schemas.predictions import IS_LABELLED, IS_UNSCORED, PROXY, Layout, ModelColumns
from evalserve_service.tables.slices import MISSING, UNKNOWN
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput


def around_gaps(convert: Callable[[list[Column]], Sequence[Any]], columns: list[Column], count: int = 1) -> list[Any]:
    """The `count` columns that `convert` makes of the rows without a gap, with null in the others."""
    if not any(column.values.has_nulls() for column in columns):
        return list(convert(columns))
    is_whole = pl.select(
        pl.all_horizontal(each.values.is_not_null().alias(str(i)) for i, each in enumerate(columns))
    ).to_series()
    if not is_whole.any():
        return [pl.repeat(None, len(is_whole), eager=True)] * count
    places = (is_whole.cum_sum().cast(pl.Int64) - 1).set(~is_whole, None)
    return [pl.Series(each).gather(places) for each in convert([each.take(is_whole.arg_true()) for each in columns])]


def model_columns(model: ModelInput, own: ModelColumns, layout: Layout) -> dict[str, Any]:
    task, columns = TASKS[layout.target.task], dict[str, Any]()
    if own.scores:
        sent = [model.score_columns[place] for place in own.places]
        columns |= zip(own.scores, around_gaps(task.encode_scores, sent, len(own.scores)), strict=True)
    if own.proxy and model.proxy:
        columns[own.proxy] = model.proxy.numbers()
    if own.predictions and model.predictions:
        encode = partial(task.encode, target=layout.target)
        (columns[own.predictions],) = around_gaps(lambda whole: [encode(whole[0])], [model.predictions])
    return columns


def encoded(inputs: Inputs, layout: Layout) -> pl.DataFrame:
    """Of at least one row."""
    columns: dict[str, Any] = {"label": TASKS[layout.target.task].encode(inputs.labels, layout.target)}
    if inputs.rows is not None:
        columns["row"] = inputs.rows
    for name, numbers in ({"weight": inputs.weights} | inputs.own).items():
        if numbers:
            (columns[name],) = around_gaps(lambda whole: [whole[0].numbers()], [numbers])
    keys = {"group": inputs.groups, "query": inputs.queries, "row_id": inputs.row_ids, "split": inputs.splits}
    keys |= {IS_LABELLED: inputs.is_labelled} | {own: inputs.asked.get(name) for name, own in layout.asked.items()}
    if inputs.proxy:
        columns[PROXY] = TASKS[layout.target.task].encode(inputs.proxy, layout.target)
    columns |= {name: column.values for name, column in keys.items() if column}
    columns |= {own: inputs.slices[name].values for name, own in layout.slices.items() if name in inputs.slices}
    for model, own in zip(inputs.models, layout.models, strict=True):
        columns |= model_columns(model, own, layout)
    return pl.DataFrame(columns)


def encoded_unscored(unscored: Inputs, layout: Layout) -> pl.DataFrame:
    """Their slices are text."""
    frame = encoded(unscored, layout)
    values = (
        pl.col(own).cast(pl.String).replace(MISSING, UNKNOWN) if own in frame else pl.lit(UNKNOWN).alias(own)
        for own in layout.slices.values()
    )
    return frame.with_columns(*values, pl.lit(True).alias(IS_UNSCORED))


def with_unscored(frame: pl.DataFrame, unscored: Inputs | None, layout: Layout) -> pl.DataFrame:
    """The whole table. The layout learns of the rows at its end."""
    if unscored:
        rest, layout.unscored.n = encoded_unscored(unscored, layout), unscored.n_rows
        kinds = {}
        for own in layout.slices.values():
            others = rest[own].unique().sort().to_list()
            kinds[own] = pl.Enum(list(dict.fromkeys([*frame[own].dtype.categories, *others])))  # type: ignore[attr-defined]
        frame = frame.with_columns(pl.col(own).cast(pl.String) for own in kinds).with_columns(
            pl.lit(False).alias(IS_UNSCORED)
        )
        frame = pl.concat([frame, rest], how="diagonal_relaxed").cast(pl.Schema(kinds)).rechunk()
    if "query" in frame:
        names = frame["query"].cast(pl.String)
        frame = frame.with_columns(names.cast(pl.Enum(names.unique().sort())))
    return frame


def note_lone_values(frame: pl.DataFrame, inputs: Inputs, layout: Layout) -> None:
    """The values of slices whose rows were all left out."""
    left_out = [each for each in (inputs.unscored, inputs.unlabelled) if each]
    for by, own in layout.slices.items() if left_out else ():
        values = {value for each in left_out if by in each.slices for value in each.slices[by].values.unique()}
        layout.unscored.lone_values[by] = sorted(values - {*frame[own].unique(), MISSING, UNKNOWN, None})
