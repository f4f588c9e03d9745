"""Items with a relevance, ranked by their scores for each query."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout, ModelColumns, Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tables.columns import as_numbers
from evalserve_service.tasks.inputs import Column, Inputs
from evalserve_service.tasks.queries import check_constant_in_queries
from evalserve_service.tasks.ranking.metrics import METRICS, Queries, by_k
from evalserve_service.tasks.ranking.plots import ByCut, plots
from evalserve_service.tasks.scores import is_named_rank, rank_refusal
from evalserve_service.tasks.task import Curve, Task


class Ranking(Task):
    name = "ranking"
    description = "the relevance of items to queries"
    needs, takes = ("labels", "queries", "scores"), ("direction",)
    formats, takes_gaps = ("trec_run",), True
    usual_names = {"queries": "query( id)?|qid|topic( id)?", "labels": "rel|relevan(ce|t)|judge?ment|gain"}
    predictions = Queries
    example = {
        "queries": ["tea", "tea", "tea", "jam", "jam", "jam"],
        "labels": [2, 0, 1, 0, 1, 1],
        "scores": [0.9, 0.7, 0.2, 0.8, 0.6, None],
    }
    metrics = METRICS
    plots = staticmethod(plots)
    default_metrics = ("ndcg@10", "precision@10", "recall@10", "hit_rate@10", "mrr", "map")
    main_metrics = ("ndcg@10", "mrr", "map", "recall@10")
    curves = {"by_k": Curve(by_k, ByCut, "values")}

    def prepare(self, inputs: Inputs, options: EvaluationOptions) -> dict[str, Any]:
        """An item without a score was not retrieved, and one without a relevance was not judged. Neither is a gap."""
        inputs.labels.values = as_numbers(inputs.labels.values, inputs.labels.pointer, inputs.rows).fill_null(0)
        for model in inputs.models:
            assert model.scores is not None
            assert inputs.queries is not None
            if model.direction is None and _are_ranks(model.scores, inputs.queries):
                raise rank_refusal(model)
            model.scores.values = model.scores.values.fill_null(np.nan)
        return {}

    def encode(self, column: Column, target: Target) -> Floats:
        """TREC marks junk with a relevance below 0."""
        return column.numbers().clip(0)

    def encode_scores(self, columns: Sequence[Column]) -> list[Floats]:
        return [column.values.to_numpy() for column in columns]

    def check_rows(self, frame: pl.DataFrame, layout: Layout) -> Iterator[ResultWarning]:
        gains, names = frame["label"].to_numpy(), frame["query"]
        check_constant_in_queries(frame, layout)
        codes = names.to_physical().to_numpy()
        has_relevant = (np.bincount(codes, gains > 0) > 0)[np.bincount(codes) > 0]
        if not has_relevant.any():
            raise InvalidRequest("No item has a relevance above 0, so no query can be judged.", "/labels")
        if count := np.count_nonzero(~has_relevant):
            message = f"{count:,} of {len(has_relevant):,} queries have no relevant item, and are left out."
            yield ResultWarning(code="queries_without_relevant", message=message)

    def unanswered(self, frame: pl.DataFrame, model: ModelColumns) -> pl.Series:
        return frame.select(~pl.col(model.scores[0]).is_finite().any().over("query")).to_series()


def _are_ranks(scores: Column, queries: Column) -> bool:
    """Ranks start at 0 or 1, and skip a place for each tie. Ratings and counts have ties, and skip none for them.

    Tied ranks may be their mean, as 2.5 is, and one far number such as 999 may stand for all that are not listed.
    """
    if not all((2 * each % 1 == 0).all() for each in (scores.values.head(100), scores.values)):
        return False
    if is_named_rank(scores) or scores.values.name.casefold() == "pos":
        return True
    score = pl.col("score")
    by_query = (
        pl.DataFrame({"query": queries.values, "score": scores.values})
        .drop_nulls()
        .filter(score <= (3 * score.filter(score < score.max()).max()).clip(10).fill_null(0))
        .group_by("query")
        .agg(
            n=pl.len(),
            low=score.min(),
            high=score.max(),
            has_room=(score - score.min().floor() + 1 >= score.rank("min")).all(),
            distinct=score.n_unique(),
        )
        .filter(pl.col("n") > 1)
    )
    is_ranked = pl.col("has_room") & (pl.col("high") > 1) & (2 * pl.col("distinct") > pl.col("n"))
    shares = by_query.select(is_ranked.mean(), pl.col("low").is_in([0.0, 1.0, 1.5]).mean()).row(0)
    return by_query.height > 0 and shares[0] >= 0.9 and shares[1] >= 0.5


TASK = Ranking()
