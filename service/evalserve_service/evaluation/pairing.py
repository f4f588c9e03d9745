"""Pairs the rows of stored runs, and warns if the pairing drops rows or is uncertain."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from evalserve_service.evaluation.kept_settings import origins
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.work import StoredRun
from evalserve_service.evidence.views import decoded
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.predictions import Layout, ModelColumns, Target
from evalserve_service.statistics.arrays import Floats

_ORDERS_BY_CHANCE = 2000


@dataclass(frozen=True)
class Held:
    """A run's predictions, with each row once."""

    name: str | None
    pointer: str
    layout: Layout
    target: Target  # spelled as the first run spells it
    rows: pl.DataFrame
    n_rows: int  # before they were paired
    unscored: pl.DataFrame  # its other rows, which lack an output

    @property
    def is_partial(self) -> bool:
        """Whether it is a fit whose splits left rows untested."""
        return self.layout.n_split not in (None, self.n_rows)

    def take(self, positions: pl.Series) -> "Held":
        return replace(self, rows=self.rows[positions])

    def spelled(self, column: str) -> pl.Series:
        """Labels or predictions, which may have gaps, as the caller spells them."""
        values = self.rows[column]
        if not values.has_nulls():
            return decoded(values, self.target)
        places = (values.is_not_null().cum_sum().cast(pl.Int64) - 1).set(values.is_null(), None)
        return decoded(values.drop_nulls(), self.target).gather(places)


def pair_by_position(held: list[Held]) -> list[Held]:
    first = held[0]
    for other in held[1:]:
        has_gaps = any(each.layout.n_dropped or each.is_partial for each in (first, other))
        if first.rows.height != other.rows.height or (has_gaps and not (first.rows["row"] == other.rows["row"]).all()):
            raise InvalidRequest(
                f"The runs hold different rows ({first.rows.height:,} and {other.rows.height:,}, after any that were "
                "dropped), so they cannot be paired by position. Give each run row_ids, or queries if its rows are "
                "answers to questions.",
                other.pointer,
            )
    return held


def _refuse_shuffled(first: Held, other: Held) -> None:
    """A slice may differ between runs, as one by the predicted class does, but then so do its counts."""
    for name in (name for name in first.layout.slices if name in other.layout.slices):
        ours, theirs = (each.rows[each.layout.slices[name]].cast(pl.String) for each in (first, other))
        if not ours.equals(theirs) and ours.sort().equals(theirs.sort()):
            raise InvalidRequest(
                f"The runs have the values of the slice {quoted(name)} in different orders, so their rows cannot be "
                "paired by position. Give each run row_ids.",
                other.pointer,
            )


def refuse_turned_ids(runs: list[StoredRun]) -> None:
    """The parts of an id pair by their place."""
    first, *others = (run.request.get("row_ids") for run in runs)
    for number, other in enumerate(others, 1):
        if isinstance(first, list) and isinstance(other, list) and first != other and sorted(first) == sorted(other):
            detail = (
                f"One run has the row_ids {listed(first)}, and this one {listed(other)}. List the id columns in the "
                "same order in every run."
            )
            raise InvalidRequest(detail, f"/runs/{number}")


def pair_by_id(held: list[Held], drop: bool) -> list[Held]:
    def positions(number: int) -> pl.DataFrame:
        return held[number].rows.select(pl.col("row_id").cast(pl.String)).with_row_index(str(number))

    pairs = positions(0)
    for number in range(1, len(held)):
        pairs = pairs.join(positions(number), on="row_id", how="full", coalesce=True, maintain_order="left")
        lone = pairs.filter(pl.any_horizontal(pl.all().is_null()))["row_id"]
        pairs = pairs.drop_nulls()
        if pairs.is_empty() or (len(lone) and not drop):
            fix = "" if pairs.is_empty() else ' Set on_missing: "drop" to compare the rows that they share.'
            raise InvalidRequest(
                f"{len(lone):,} row_ids are not in every run: {listed(lone, 5)}.{fix}", held[number].pointer
            )
    return [each.take(pairs[str(number)]) for number, each in enumerate(held)]


def left_over(whole: list[Held], paired: pl.DataFrame, by_id: bool) -> tuple[list[Held], int]:
    """The rows that lack some run's output, side by side with nulls; and how many rows are not paired in all.

    A row that a fit's splits never tested lacks nothing.
    """
    key = pl.col("row").cast(pl.String)
    key = (pl.col("row_id").cast(pl.String).fill_null("\0" + key) if by_id else key).alias("key")
    offered = [pl.concat([each.rows, each.unscored]).with_columns(key) for each in whole]
    keys = pl.concat(rows.select("key") for rows in offered).unique(maintain_order=True)
    keys = keys.join(paired.select(key), on="key", how="anti", maintain_order="left")
    n_unpaired = keys.height
    for fit in (each for each in whole if each.is_partial):
        keys = keys.join(fit.rows.select(key), on="key", how="semi", maintain_order="left")
    aligned = (keys.join(rows, on="key", how="left", maintain_order="left").drop("key") for rows in offered)
    return [replace(each, rows=rows) for each, rows in zip(whole, aligned, strict=True)], n_unpaired


def refuse_reordered(held: list[Held], runs: list[StoredRun]) -> None:
    """Each run may have shuffled its rows, or sorted them by its own scores, unless all read them from one table."""
    tables = {run.provenance.dataset or run.provenance.file_sha256 or run.id for run in runs}
    if len(tables) == 1 or set.intersection(*map(origins, runs)):
        return
    for each in held[1:]:
        _refuse_shuffled(held[0], each)
    for each in held:
        for model in each.layout.models:
            if any(_is_sorted(each, column) for column in _graded_by(model, each.target)):
                raise InvalidRequest(
                    f"The rows of this run are in the order of the output of {quoted(model.name)}, so they cannot be "
                    "paired by position. Give each run row_ids.",
                    each.pointer,
                )


def _graded_by(model: ModelColumns, target: Target) -> list[str]:
    """Predicted classes are no scores, and are often in order only because the labels are."""
    return model.scores or ([] if target.classes or not model.predictions else [model.predictions])


def _orders(values: pl.Series) -> float:
    """The logarithm of how many orders they could have had; minus infinity unless they are sorted."""
    if not (values.is_sorted() or values.is_sorted(descending=True)):
        return -math.inf
    ties = values.rle().struct.field("len").to_numpy()
    return float(special.gammaln(len(values) + 1) - special.gammaln(ties + 1.0).sum())


def _is_sorted(held: Held, column: str) -> bool:
    """As a whole or within each class, in a way that chance would hardly give."""
    if (values := held.rows[column]).dtype.is_nested() or held.layout.n_labelled:
        return False
    has_classes = held.target.classes and not held.rows["label"].dtype.is_nested()
    classes = held.rows.select("label", column).partition_by("label") if has_classes else []
    within = sum(_orders(each[column]) - math.log(2) for each in classes)
    return max(_orders(values), within) > math.log(_ORDERS_BY_CHANCE)


def _relative_weights(rows: pl.DataFrame) -> Floats:
    weights = rows["weight"].to_numpy() if "weight" in rows else np.ones(rows.height)
    return np.asarray(weights / (np.abs(weights).max() or 1))


def _first_of_group(rows: pl.DataFrame) -> pl.Series:
    positions = rows.select(pl.col("^group$"), at=pl.int_range(pl.len()))
    return positions.select(pl.col("at").min().over("group") if "group" in rows else "at").to_series()


def mixed_fields(held: list[Held], request: EvaluationRequest) -> list[Literal["weights", "groups"]]:
    """Weights that differ by a factor or by rounding, and groups that differ in name, are the same."""
    first, others = held[0].rows, [each.rows for each in held[1:]]
    differ: dict[Literal["weights", "groups"], bool] = {
        "weights": any(not np.allclose(_relative_weights(first), _relative_weights(rows), 1e-6, 0) for rows in others),
        "groups": any(not _first_of_group(first).equals(_first_of_group(rows)) for rows in others),
    }
    inherited = {name for each in held for name in each.layout.mixed}
    return [name for name in differ if (differ[name] or name in inherited) and getattr(request, name) is None]
