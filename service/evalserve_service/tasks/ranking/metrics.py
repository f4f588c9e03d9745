"""Items ranked for each query, and their metrics. These are trec_eval's, but tied items count by the mean over all of
their orders (McSherry and Najork 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.compiling import FLOATS, ORDER, kernel
from evalserve_service.statistics.curves import Columns, CurveDetail
from evalserve_service.statistics.means import merit
from evalserve_service.statistics.metric_type import Parameter
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.statistics.sharing import cached_property

_LONGEST_CUT = 1e9
_CURVE_CUTS = (1, 2, 3, 5, 10, 20, 50, 100)


@kernel(ORDER, FLOATS, FLOATS)
def _relevant_ties(starts: Ints, scores: Floats, gains: Floats) -> tuple[Ints, Floats]:
    """The runs of equal scores that hold a relevant item, from the top of each query. NaN is no score.

    Each query's rows begin at its start. For each run: its query, the items above it, its items, the relevant items
    above it, and its relevant items; and then its gain.
    """
    counts, sums, found = np.empty((5, np.count_nonzero(gains)), np.int64), np.empty(np.count_nonzero(gains)), 0
    for query in range(len(starts) - 1):
        own, own_gains = scores[starts[query] : starts[query + 1]], gains[starts[query] : starts[query + 1]]
        falling = -own[~np.isnan(own)]
        falling = falling[np.argsort(falling, kind="mergesort")]
        relevant = np.flatnonzero((own_gains > 0) & ~np.isnan(own))
        before = -1
        for number, row in enumerate(relevant[np.argsort(-own[relevant], kind="mergesort")]):
            above = np.searchsorted(falling, -own[row])
            if above != before:
                size = np.searchsorted(falling, -own[row], side="right") - above
                counts[0, found], counts[1, found], counts[2, found] = query, above, size
                counts[3, found], counts[4, found], sums[found] = number, 0, 0.0
                found, before = found + 1, above
            counts[4, found - 1] += 1
            sums[found - 1] += own_gains[row]
    return counts[:, :found], sums[:found]


@dataclass(frozen=True)
class Ties:
    """The runs of equal scores that hold a relevant item. Most are one item."""

    query: Ints
    above: Ints
    size: Ints
    relevant_above: Ints
    relevant: Ints
    gain: Floats

    @classmethod
    def of(cls, starts: Ints, scores: Floats, gains: Floats) -> Self:
        (query, above, size, relevant_above, relevant), gain = _relevant_ties(starts, scores, gains)
        return cls(query, above, size, relevant_above, relevant, gain)

    def where(self, is_kept: Any) -> Self:
        rows = np.flatnonzero(is_kept)
        return type(self)(*(column[rows] for column in vars(self).values()))

    def within(self, cut: float) -> tuple[Self, Ints]:
        """Those that begin among the top `cut` items, and how many of their places lie there."""
        top = self.where(self.above < cut)
        return top, np.minimum(top.size, int(cut) - top.above)


def _ways(n: Any, k: Any) -> Floats:
    """The logarithm of n choose k."""
    return np.asarray(special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(np.maximum(n - k + 1, 0)))


class Queries(Predictions):
    """`truth` and `sample` are of the queries that have a relevant item. A score of NaN was not retrieved, and an
    infinite one is a row that only another model has."""

    unit = "queries"
    why_empty = "No query here has both a relevant item and a weight."

    def __init__(self, truth: Truth, output: Output, options: Options | None = None) -> None:
        super().__init__(truth, output, options)
        queries, gains = np.asarray(self.truth.queries), self.truth.values
        sizes = np.bincount(queries)
        has_relevant = np.bincount(queries[gains > 0], minlength=len(sizes)) > 0
        rows = np.argsort(queries, kind="stable")
        self._rows = rows = rows if has_relevant.all() else rows[has_relevant.repeat(sizes)]
        self._starts = np.append(0, sizes[has_relevant].cumsum())
        self._gains, self.truth = gains[rows], self.truth.take(rows[self._starts[:-1]])
        self.sample, self._scores = self.truth.sample, np.asarray(self.output.scores)[rows]
        if (is_anothers := np.isinf(self._scores)).any():
            self._gains, self._scores = self._gains * ~is_anothers, np.where(is_anothers, np.nan, self._scores)

    @cached_property
    def predicted(self) -> Floats:
        return np.asarray(np.nan_to_num(np.asarray(self.output.scores), nan=-np.inf))

    @cached_property
    def ties(self) -> Ties:
        return Ties.of(self._starts, self._scores, self._gains)

    @cached_property
    def ideal(self) -> Ties:
        return Ties.of(self._starts, np.where(self._gains > 0, self._gains, np.nan), self._gains)

    @cached_property
    def longest(self) -> int:
        return int(np.diff(self._starts).max(initial=0))

    @cached_property
    def n_relevant(self) -> Floats:
        """At least 1, so that a query whose relevant items only another model has counts 0."""
        return self.summed(self.ideal, self.ideal.relevant).clip(1)

    @cached_property
    def exponential(self) -> tuple[Ties, Ties]:
        """`ties` and `ideal` with the gain 2^relevance - 1."""
        gains = np.exp2(self._gains) - 1
        return Ties.of(self._starts, self._scores, gains), Ties.of(
            self._starts, np.where(gains > 0, self._gains, np.nan), gains
        )

    def summed(self, ties: Ties, values: Any) -> Floats:
        return np.bincount(ties.query, values, self.sample.n).astype(np.float64)

    def by_row(self, values: Floats) -> Floats:
        sizes = np.diff(self._starts)
        return super().by_row(
            np.bincount(self._rows, np.repeat(values / sizes, sizes), len(self.predicted)).astype(float)
        )

    def by_unit(self, metric: str) -> Floats | None:
        return np.asarray(self.statistics[metric].terms[0]) if metric in self.statistics else None

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        truth, output = self.all_rows
        gains, top = truth.values, np.finfo(np.float64).max
        for scores in (np.where(gains > 0, np.nan, top), np.where(gains > 0, top / (1 + 1 / (1 + gains)), np.nan)):
            yield output.where(is_unscored, Output(scores))


def _discounted_gain(p: Queries, ties: Ties, cut: float) -> Floats:
    top, places = ties.within(cut)
    discounts = np.append(0, np.cumsum(1 / np.log2(np.arange(min(cut, p.longest)) + 2)))
    return p.summed(top, top.gain / top.size * (discounts[top.above + places] - discounts[top.above]))


def _normalised(p: Queries, ties: Ties, ideal: Ties, cut: float) -> Floats:
    best = _discounted_gain(p, ideal, cut)
    return _discounted_gain(p, ties, cut) / np.where(best > 0, best, 1)


def _ndcg(p: Queries, cut: float) -> Floats:
    """Järvelin and Kekäläinen (2002)."""
    return _normalised(p, p.ties, p.ideal, cut)


def _hits(p: Queries, cut: float) -> Floats:
    top, places = p.ties.within(cut)
    return p.summed(top, top.relevant * places / top.size)


def _precision(p: Queries, cut: float) -> Floats:
    return _hits(p, cut) / cut


def _recall(p: Queries, cut: float) -> Floats:
    return _hits(p, cut) / p.n_relevant


def _hit_rate(p: Queries, cut: float) -> Floats:
    first, places = p.ties.where(p.ties.relevant_above == 0).within(cut)
    return p.summed(first, 1 - np.exp(_ways(first.size - first.relevant, places) - _ways(first.size, places)))


def _reciprocal_rank(p: Queries, cut: float = _LONGEST_CUT) -> Floats:
    first = p.ties.where(p.ties.relevant_above == 0)
    counts = first.size - first.relevant + 1  # of the places that its first relevant item may have
    tie = np.repeat(np.arange(len(counts)), counts)
    place, size, relevant = (
        np.arange(len(tie)) - (counts.cumsum() - counts)[tie] + 1,
        first.size[tie],
        first.relevant[tie],
    )
    ranks = first.above[tie] + place
    chance = np.exp(_ways(size - place, relevant - 1) - _ways(size, relevant))
    return p.summed(first, np.bincount(tie, chance / ranks * (ranks <= cut), len(counts)))


def _average_precision(p: Queries, cut: float = _LONGEST_CUT) -> Floats:
    (ties, places), harmonic = p.ties.within(cut), np.append(0, np.cumsum(1 / np.arange(1, p.longest + 1)))
    # Given a relevant item in one place of a tie, each other place holds one with this chance.
    others = (ties.relevant - 1) / np.maximum(ties.size - 1, 1)
    inverse_ranks = harmonic[ties.above + places] - harmonic[ties.above]
    precisions = (ties.relevant_above + 1 - others * (ties.above + 1)) * inverse_ranks + others * places
    return p.summed(ties, precisions * ties.relevant / ties.size) / p.n_relevant


def by_k(p: Queries, detail: CurveDetail) -> Columns | None:
    if not p.sample.total > 0:
        return None
    cuts = sorted({min(cut, p.longest) for cut in _CURVE_CUTS})
    metrics = {"ndcg": _ndcg, "precision": _precision, "recall": _recall, "hit_rate": _hit_rate}
    means = {name: p.sample.means(p.scope.of(name), (each(p, cut) for cut in cuts)) for name, each in metrics.items()}
    return {"k": np.array(cuts), **means}


_CUT = Parameter(
    "K",
    "The number of top-ranked items that count.",
    "a whole number from 1 to a billion",
    lambda k: 1 <= k <= _LONGEST_CUT and k % 1 == 0,
    "10",
)

# fmt: off
METRICS = [
    merit("ndcg", Queries,
          "The discounted gain of the top K items (the sum of relevance / log2(rank + 1)), divided by that of the "
          "ideal ranking.",
          _ndcg, needs="values", parameter=_CUT, title="nDCG"),
    merit("precision", Queries, "The number of relevant items among the top K, divided by K.",
          _precision, needs="values",
          parameter=_CUT),
    merit("recall", Queries, "The share of the relevant items that are among the top K.", _recall, needs="values",
          parameter=_CUT),
    merit("hit_rate", Queries, "The share of queries with a relevant item among the top K.", _hit_rate, needs="values",
          parameter=_CUT, aliases=("success",)),
    merit("mrr", Queries, "The mean over queries of 1 / (the rank of the first relevant item).",
          _reciprocal_rank, needs="values",
          aliases=("recip_rank",), title="mean reciprocal rank"),
    merit("map", Queries,
          "The mean precision at the ranks of the relevant items. A relevant item that is not retrieved counts as 0.",
          _average_precision, needs="values", aliases=("mean_average_precision",), title="mean average precision"),
    merit("mrr", Queries, "Like mrr, but a query with no relevant item among the top K counts as 0.", _reciprocal_rank,
          needs="values", parameter=_CUT, title="mean reciprocal rank"),
    merit("map", Queries, "Like map, but a relevant item outside the top K counts as 0.",
          _average_precision, needs="values",
          parameter=_CUT, aliases=("map_cut",), title="mean average precision"),
    merit("ndcg_exp", Queries, "Like ndcg, but with the gain 2^relevance - 1.",
          lambda p, cut: _normalised(p, p.exponential[0], p.exponential[1], cut), needs="values", parameter=_CUT,
          undefined="A relevance is so high that its gain overflows.", title="exponential nDCG"),
]
# fmt: on
