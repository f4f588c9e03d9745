"""Pairs stored runs by their queries, of which each run may have its own rows.

The runs' rows share places by query and label. A model that has no row for a place has the score `NO_ROW` there.
"""

from dataclasses import replace

import polars as pl

from evalserve_service.evaluation.pairing import Held
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.queries import NO_ROW

_PLACE = ["query", "label", "lacked_by", "place"]


def pairs_by_query(held: list[Held]) -> bool:
    return len(held) > 1 and all("query" in each.rows and not each.layout.n_labelled for each in held)


def _scores(held: Held) -> list[str]:
    return [column for model in held.layout.models for column in model.scores]


def _placed(held: Held, number: int) -> pl.DataFrame:
    """A row without output has a place of its own, so that no other run's row is left out with it."""
    lacked_by = pl.when(pl.int_range(pl.len()) >= held.n_rows).then(number).otherwise(-1)
    rows = pl.concat([held.rows, held.unscored]).with_columns(lacked_by=lacked_by).drop("row_id", strict=False)
    return rows.drop_nulls("query").with_columns(place=pl.int_range(pl.len()).over(_PLACE[:-1]))


def _aligned(held: Held, rows: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """A query that the run lacks has gaps for scores."""
    scores = _scores(held)
    of_queries = rows.drop(*_PLACE[1:], "row", *scores).unique("query", keep="first").with_columns(has_query=True)
    own = rows.select(*_PLACE, *scores, has_row=True)
    found = places.join(own, _PLACE, "left", maintain_order="left").join(
        of_queries, "query", "left", maintain_order="left"
    )
    is_anothers = pl.col("has_row").is_null() & pl.col("has_query").is_not_null()
    filled = (pl.when(is_anothers).then(NO_ROW).otherwise(name).alias(name) for name in scores)
    return found.with_columns(filled, row=pl.int_range(pl.len())).drop("has_row", "has_query", *_PLACE[2:])


def pair_by_query(held: list[Held], drop: bool) -> tuple[list[Held], list[Held], list[ResultWarning]]:
    """Each run's rows of the queries that all have; the rows that lack some run's output; and any warning."""
    placed = [_placed(each, number) for number, each in enumerate(held)]
    known = [set(rows["query"].unique()) for rows in placed]
    shared = set.intersection(*(set(each.rows["query"].unique()) for each in held))
    if not shared or ((lone := set.union(*known) - set.intersection(*known)) and not drop):
        lone, fix = set.union(*known) - shared, ' Set on_missing: "drop" to compare the queries that they share.'
        raise InvalidRequest(
            f"{len(lone):,} queries are not in every run: {listed(sorted(lone), 5)}.{fix * bool(shared)}", "/runs"
        )
    places = pl.concat(rows.select(_PLACE) for rows in placed).unique(maintain_order=True)
    is_paired = places["query"].is_in(list(shared)) & (places["lacked_by"] < 0)
    aligned = [_aligned(each, rows, places) for each, rows in zip(held, placed, strict=True)]
    paired, others = (
        [replace(each, rows=rows.filter(is_kept)) for each, rows in zip(held, aligned, strict=True)]
        for is_kept in (is_paired, ~is_paired)
    )
    warnings = []
    if any((each.rows.filter(pl.col("label") > 0)[_scores(each)[0]] == NO_ROW).any() for each in paired):
        message = (
            "The runs list different relevant items for some queries, so each run is judged by its own list. Join "
            "both runs to the same judgements."
        )
        warnings.append(ResultWarning(code="judgements_differ", message=message))
    return paired, others, warnings
