"""Few true labels beside many cheap ones. The rows without a true label stay in the table, with a placeholder."""

from dataclasses import replace

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.predictions import IS_LABELLED, Layout
from evalserve_service.tasks.inputs import Column, Inputs


def _true_columns(inputs: Inputs) -> list[Column]:
    return [inputs.labels] if inputs.proxy else [m.scores for m in inputs.models if m.proxy and m.scores]


def mark_labelled(inputs: Inputs) -> None:
    """A row is labelled if all models have its true grade."""
    if not (columns := _true_columns(inputs)):
        return
    for model in (model for model in inputs.models if not (inputs.proxy or model.proxy)):
        model.proxy = model.scores and replace(model.scores)
    known = (each.values.is_not_null().alias(str(place)) for place, each in enumerate(columns))
    inputs.is_labelled = Column(pl.select(pl.all_horizontal(known)).to_series(), columns[0].pointer)
    count_labelled(inputs)
    for each in columns:
        each.values = each.values.forward_fill().backward_fill()


def count_labelled(inputs: Inputs) -> int | None:
    if inputs.is_labelled is None:
        return None
    if not (count := int(inputs.is_labelled.values.sum())):
        raise InvalidRequest(
            "No row has both a true value and a proxy value for every model. Give the proxy value for all rows, and "
            "the true value for a random sample of the rows. Use the same sample for each model.",
            inputs.is_labelled.pointer,
        )
    return count


def without_placeholders(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    if IS_LABELLED not in frame:
        return frame
    names = [model.scores[0] for model in layout.models if model.proxy] or ["label"]
    return frame.with_columns(pl.when(IS_LABELLED).then(name).alias(name) for name in names if name in frame)
