"""The threshold that a rule picks on a model's rows, and how optimistic its metrics on those rows are."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.bootstrap import resample
from evalserve_service.statistics.confusion import OfCounts
from evalserve_service.statistics.estimates import quietly
from evalserve_service.statistics.operating import Chooser, Rule
from evalserve_service.statistics.rows import Output
from evalserve_service.statistics.scope import together
from evalserve_service.tasks.classes.predictions import BinaryPredictions

# Near its top, an objective is a parabola plus Brownian noise (Kim and Pollard 1990), and a resample doubles the
# noise's variance. The peak's height above the true best grows as that variance to the power 2/3, and the true value
# at the peak lies a third as far below the true best (Janson 2013).
_PEAK_GROWTH = 2 ** (2 / 3)
_OPTIMISM_PER_PEAK = 4 / 3
# From how far the resamples' peaks lie above the estimate, to how far they lie above the truth.
RESAMPLED_OPTIMISM = 1 + _OPTIMISM_PER_PEAK / (_PEAK_GROWTH - 1)
_RESAMPLES_FOR_LUCK = 25


@dataclass
class ChosenThreshold:
    """Where no point meets the rule, it is the one that flags nothing."""

    whole: BinaryPredictions
    rule: Rule
    options: EvaluationOptions

    def __post_init__(self) -> None:
        ranking = self.whole.ranking
        self.chooser = Chooser(ranking, self.options.confidence, self.options.prevalence)
        point = self.chooser.choose(self.rule)
        self.is_met, self.point = point is not None, point or 0
        shown, as_sent = together(
            partial(table.at, repr(self.rule), np.array([self.point])) for table in (ranking.by_cut, ranking.as_sent)
        )
        self.threshold = ranking.scale.sign * shown.thresholds.item() + 0.0
        self._as_sent, self._tp = as_sent.thresholds.item(), shown.tp.item()

    def applied_to(self, output: Output) -> Output:
        is_called = np.asarray(output.scores) >= self._as_sent
        lacks = {needs: reason for needs, reason in output.lacks.items() if needs != "labels"}
        return replace(
            output, predictions=is_called.view(np.uint8), threshold=self.threshold, cut=repr(self.rule), lacks=lacks
        )

    @property
    def is_saturated(self) -> bool:
        """Whether logits that it parts have the same probability, so that `threshold` alone cannot repeat it."""
        whole = self.whole

        def differ() -> bool:
            return not np.array_equal(
                whole.scores >= self._as_sent, whole.output.scale.flags(whole.scores, self.threshold)
            )

        return whole.has_logits and bool(whole.scope.of(repr(self.rule)).gather("saturated", differ))

    @property
    def may_lie_beyond(self) -> bool:
        return self.is_met and self.chooser.may_lie_beyond(self.rule, self._tp)

    @property
    def lacks_background(self) -> bool:
        return self.is_met and self.chooser.lacks_background(self.rule, self.point)

    @cached_property
    def _luck(self) -> Floats:
        def compute(weights: Floats) -> dict[Rule, Floats]:
            return {self.rule: self.chooser.resample_luck(self.rule, self.point, weights)}

        return resample(self.whole.sample, compute, _RESAMPLES_FOR_LUCK, self.options.seed)[self.rule]

    @quietly
    def optimism(self, statistic: OfCounts, prevalence: float | None) -> float:
        """How much higher a metric is on these rows than at the same threshold on new ones (Efron 1983).

        The same gap at a fixed point has the mean 0, so taking it off leaves little noise. A resample's own noise
        is half of what moves its peak, which is why Efron's estimate falls short.
        """
        if not (self.is_met and self.rule.picks_the_luckiest):
            return 0.0
        gaps = statistic.from_sums(at_prevalence(self._luck, prevalence)) @ [1, -1, -1, 1]
        gaps = gaps[np.isfinite(gaps)]
        return float(gaps.mean() * 2 / _PEAK_GROWTH) if len(gaps) else 0.0


def at_prevalence(matrices: Floats, prevalence: float | None) -> Floats:
    if not prevalence:
        return matrices
    return np.asarray(matrices / matrices.sum(-1, keepdims=True) * [[1 - prevalence], [prevalence]])
