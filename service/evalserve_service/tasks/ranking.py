"""Items with a relevance, ranked by their scores for each query."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, pointer_to, quoted
from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.queries import Queries, by_k
from evalserve_service.schemas.evaluation import EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import Layout, Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput, place_in_data
from evalserve_service.tasks.task import Curve, Scores, Task


class Ranking(Task):
    name = "ranking"
    description = "the relevance of items to queries"
    needs = ("labels", "queries", "scores")
    predictions = Queries
    default_metrics = ("ndcg@10", "precision@10", "recall@10", "hit_rate@10", "mrr", "map")
    main_metrics = ("ndcg@10", "mrr", "map", "recall@10")
    curves = {"by_k": Curve(by_k, "values")}

    def prepare(self, inputs: Inputs, options: EvaluationOptions) -> None:
        """An item without a score is no gap."""
        for column in inputs.outputs():
            column.values = column.values.fill_null(np.nan)

    def target(self, labels: Column, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        return Target(task=self.name)

    def encode(self, column: Column, target: Target) -> Floats:
        return column.numbers()

    def scores(self, model: ModelInput, target: Target, options: TargetOptions) -> Scores:
        return Scores([column.values.to_numpy() for column in model.score_columns], None)

    def check_rows(self, frame: pl.DataFrame, layout: Layout) -> Iterator[ResultWarning]:
        gains, names = frame["label"].to_numpy(), frame["query"]
        if gains.min() < 0:
            row = int((gains < 0).argmax())
            detail = f"{place_in_data(frame.get_column('row', default=None), row)} has the relevance {gains[row]:g}."
            raise InvalidRequest(
                f"{detail} A relevance is 0 or more; write 0 for junk and for unjudged items.", "/labels"
            )
        roles = {"weight": "/weights", "group": "/groups"}
        for column, pointer in (roles | {own: pointer_to("slices", by) for by, own in layout.slices.items()}).items():
            if column in frame:
                _check_constant(frame, column, pointer)
        has_relevant = np.bincount(names.to_physical().to_numpy(), gains > 0) > 0
        if not has_relevant.any():
            raise InvalidRequest("No item has a relevance above 0, so no query can be judged.", "/labels")
        if count := np.count_nonzero(~has_relevant):
            message = f"{count:,} of {len(has_relevant):,} queries have no relevant item, and are left out."
            yield ResultWarning(code="queries_without_relevant", message=message)


def _check_constant(frame: pl.DataFrame, column: str, pointer: str) -> None:
    first = frame.select(pl.col(column).first().over("query")).to_series()
    if (differs := first != frame[column]).any():
        row = int(differs.arg_true()[0])
        raise InvalidRequest(
            f"{place_in_data(frame.get_column('row', default=None), row)} has {quoted(frame[column][row])}, but an "
            f"earlier item of the query {quoted(frame['query'][row])} has {quoted(first[row])}. A query counts as one "
            "unit, so all of its rows need the same value.",
            pointer,
        )


RANKING = Ranking()
