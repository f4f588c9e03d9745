"""Forecasts of several quantiles, and their metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.confusion import Confusion, OfCounts
from evalserve_service.statistics.counts import RECALL, share_of_rows
from evalserve_service.statistics.curves import Columns, CurveDetail
from evalserve_service.statistics.intervals import NoInterval
from evalserve_service.statistics.means import loss
from evalserve_service.statistics.metric_type import MetricType, Parameter
from evalserve_service.statistics.pinball import PINBALL, Pinball
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Output
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.tasks.regression.metrics import values_at_extremes

_ROUNDING = 1e-7  # of a level that has been held in single precision


def place_of(levels: Sequence[float], level: float) -> int | None:
    return next((place for place, each in enumerate(levels) if abs(each - level) < _ROUNDING), None)


def central_pair(levels: Sequence[float], share: float) -> tuple[int, int] | None:
    """The places of the two levels that have this share between them, and as much below as above."""
    low, high = place_of(levels, (1 - share) / 2), place_of(levels, (1 + share) / 2)
    return None if low is None or high is None or low == high else (low, high)


def central_shares(levels: Sequence[float]) -> list[float]:
    shares = sorted(round(1 - 2 * level, 10) for level in levels if level < 0.5)
    return [share for share in shares if central_pair(levels, share)]


class Forecasts(Predictions):
    @property
    def levels(self) -> list[float]:
        return list(self.options.of_task["quantiles"])

    @cached_property
    def predicted(self) -> Floats:
        """Shape (n, levels)."""
        return np.asarray(self.output.scores, np.float64).reshape(self.sample.n, len(self.levels))

    def ends(self, share: float) -> tuple[Floats, Floats]:
        pair = central_pair(self.levels, share)
        assert pair is not None
        return self.predicted[:, pair[0]], self.predicted[:, pair[1]]

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        """As for a regression, and also as wide as can be."""
        *values, lowest, highest = values_at_extremes(self)
        widest = np.where(np.array(self.levels) < 0.5, lowest, highest)
        output = replace(self.output, scores=self.predicted)
        for scores in (*(each[..., None] for each in (*values, lowest, highest)), widest):
            yield output.where(is_unscored, Output(scores))


def _mean_pinball(p: Forecasts) -> Pinball:
    return Pinball(p, p.levels, list(p.predicted.T))


def _pinball_at(p: Forecasts, level: float) -> Pinball:
    place = place_of(p.levels, level)
    assert place is not None
    return Pinball(p, [p.levels[place]], [p.predicted[:, place]])


def _is_covered(p: Forecasts, share: float) -> Bools:
    low, high = p.ends(share)
    return np.asarray((low <= p.truth.values) & (p.truth.values <= high))


def _width(p: Forecasts, share: float) -> Floats:
    """Ends that cross hold nothing."""
    low, high = p.ends(share)
    return np.asarray((high - low).clip(0))


def by_level(p: Forecasts, detail: CurveDetail) -> Columns:
    rows = []
    for place in np.argsort(p.levels).tolist():
        scope, is_below = p.scope.of("level", place), (p.truth.values <= p.predicted[:, place]).view(np.uint8)
        share = OfCounts(Confusion(p.sample, scope, np.ones(p.sample.n, np.uint8), is_below, 2), scope, RECALL)
        try:
            interval = share.interval((0, 1), detail.confidence)
            ends = interval.low, interval.high
        except NoInterval:
            ends = 0, 1
        level = p.levels[place]
        rows.append([level, share.value, *ends, _pinball_at(p, level).value])
    return dict(zip(("level", "observed", "lower", "upper", "pinball"), np.array(rows).T, strict=True))


LEVEL = Parameter("Q", "One of the request's `quantiles`.", "0 to 1", lambda q: 0 <= q <= 1, "0.9")
SHARE = Parameter(
    "L",
    "The nominal coverage of a central interval between two `quantiles`, such as 0.8 for 0.1 and 0.9.",
    "0 to 1",
    lambda share: 0 <= share <= 1,
    "0.8",
)

# fmt: off
METRICS = [
    MetricType("pinball", Forecasts, "The pinball loss, averaged over the quantile levels.", _mean_pinball, **PINBALL,
               title="pinball loss"),
    MetricType("pinball", Forecasts, "The pinball loss of the forecast for the level Q.", _pinball_at, parameter=LEVEL,
               **PINBALL, title="pinball loss"),
    share_of_rows("coverage", Forecasts,
                  "The share of actual values inside the central forecast interval, ends included. Ideally L.",
                  _is_covered, needs="values", parameter=SHARE, direction="none", title="coverage of the {} interval"),
    loss("width", Forecasts, "The mean width of the central interval.", _width, needs="values", parameter=SHARE,
         title="width of the {} interval"),
]
# fmt: on
