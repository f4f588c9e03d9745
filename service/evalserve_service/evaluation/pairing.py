"""Pairs the rows of stored runs, and tells what the pairing loses or blurs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, listed
from evalserve_service.evaluation.predictions import decoded
from evalserve_service.evaluation.unscored import largest, unscored_of
from evalserve_service.metrics.arrays import Floats
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.predictions import Layout, Target, Unscored


@dataclass(frozen=True)
class Held:
    """A run's predictions, with each row once."""

    name: str | None
    pointer: str
    layout: Layout
    target: Target  # spelled as the first run spells it
    rows: pl.DataFrame
    n_rows: int  # before they were paired

    @property
    def is_partial(self) -> bool:
        """Whether it is a fit whose splits left rows untested."""
        return self.layout.n_split not in (None, self.n_rows)

    def take(self, positions: pl.Series) -> "Held":
        return replace(self, rows=self.rows[positions])

    def spelled(self, column: str) -> pl.Series:
        return decoded(self.rows[column], self.target)


def pair_by_position(held: list[Held]) -> list[Held]:
    first = held[0]
    for other in held[1:]:
        has_gaps = any(each.layout.n_dropped or each.is_partial for each in (first, other))
        if first.rows.height != other.rows.height or (has_gaps and not (first.rows["row"] == other.rows["row"]).all()):
            raise InvalidRequest(
                f"The runs hold different rows ({first.rows.height:,} and {other.rows.height:,}, after any that were "
                "dropped), so they cannot be paired by position. Give each run row_ids.",
                other.pointer,
            )
    return held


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


def unscored_in_pairing(whole: list[Held], paired: pl.DataFrame, by_id: bool) -> Unscored:
    """A row that only some of the runs hold lacks the others' output, unless a fit's splits never tested it."""
    found = [each.layout.unscored for each in whole]
    if by_id and any(each.n_rows > paired.height for each in whole):
        ids, offered = pl.col("row_id").cast(pl.String), [each.rows for each in whole]
        for fit in (each for each in whole if each.is_partial):
            offered = [rows.filter(ids.is_in(fit.rows["row_id"].cast(pl.String).implode())) for rows in offered]
        n_offered = pl.concat(rows.select(ids) for rows in offered).n_unique()
        found.append(Unscored(share=(n_offered - paired.height) / n_offered))
        for each, rows in zip(whole, offered, strict=True):
            lacks = rows.select(~ids.is_in(paired["row_id"].cast(pl.String).implode())).to_series()
            slices = {name: rows[column] for name, column in each.layout.slices.items()}
            found.append(unscored_of(lacks, rows["label"], rows.get_column("weight", default=None), slices))
    return largest(found)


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
