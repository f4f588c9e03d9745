"""Rules that pick a point of the threshold table."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evalserve_service.statistics import kernels
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.estimates import quietly
from evalserve_service.statistics.floors import is_surely_above, risk_of_each_try
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.ranking import Ranking
from evalserve_service.statistics.scope import WHOLE, Scope
from evalserve_service.statistics.sharing import cached_property

# Points that differ by rounding alone are tied, and one that lies on a floor meets it.
_ROUNDING = 1e-13
# With less background, s / sqrt(s + b) is best where the background happens to have a gap.
LEAST_BACKGROUND = 10


@dataclass(frozen=True)
class Rule:
    rule: str
    value: float | None = None
    bound: str = "estimate"
    cost_fp: float | None = None
    cost_fn: float | None = None

    @property
    def picks_the_luckiest(self) -> bool:
        """Whether it takes the best of many noisy points. The other rules only look up a quantile."""
        return self.rule not in ("specificity_at_least", "recall_at_least", "flag_at_most", "equal_error")

    @quietly
    def objective(self, matrices: Floats, prevalence: float | None, tested_share: float = 1) -> Floats | None:
        """What the rule makes best, for each of a stack of confusion matrices. A floor or a cap has none.

        A significance is that of all rows, of which a holdout has only its `tested_share`.
        """
        (tn, fp), (fn, tp) = np.moveaxis(matrices, (-2, -1), (0, 1))
        fnr, fpr, share = fn / (tp + fn), fp / (tn + fp), prevalence or (tp + fn) / (tp + fn + tn + fp)
        objectives = {
            "youden": 1 - fnr - fpr,
            "closest_to_corner": np.hypot(fnr, fpr),
            "equal_error": (fnr + fpr) / 2,
            "best_f1": 2 * tp / (2 * tp + fp + fn),
            "best_significance": _significance(1 - fnr, fpr, share) * np.sqrt((tp + fn + tn + fp) / tested_share),
            "lowest_cost": (self.cost_fp or 0) * (1 - share) * fpr + (self.cost_fn or 0) * share * fnr,
        }
        return objectives.get(self.rule)

    @property
    def objective_bounds(self) -> Bounds:
        others = {"youden": (-1, 1), "closest_to_corner": (0, 2**0.5), "best_significance": (0, np.inf)}
        return others.get(self.rule, (0, max(self.cost_fp or 0, self.cost_fn or 0) or 1))

    def __str__(self) -> str:
        return self.rule if self.value is None else f"{self.rule} {self.value}"


class Chooser:
    """Applies rules to one model's table, or to its resamples."""

    def __init__(self, ranking: Ranking, confidence: float, prevalence: float | None) -> None:
        self.table, self.sample = ranking.as_sent, ranking.sample
        self.class_units = ranking.class_units
        self.confidence = confidence
        self.prevalence = prevalence

    def choose(self, rule: Rule) -> int | None:
        table, scope = self.table, self.table.steps.of(repr(rule))

        def first_at_hand() -> float:
            (is_best,) = self._best(scope, rule, table.tp[None], table.fp[None], table.positives, table.negatives)
            return table.start + int(is_best.argmax()) if is_best.any() else np.nan

        point = scope.gather("point", first_at_hand, "min")
        return None if np.isnan(point) else int(point)

    def _chosen_in(self, rule: Rule, tp: Floats, fp: Floats) -> Ints:
        """For each resample's row of counts. Where no point meets the rule it is point 0, which flags nothing."""
        return np.asarray(self._best(WHOLE, rule, tp, fp, tp[:, -1:], fp[:, -1:]).argmax(1))

    @quietly
    def _best(self, scope: Scope, rule: Rule, tp: Floats, fp: Floats, positives: Any, negatives: Any) -> Bools:
        """In each row of counts, which points are best by the rule's aims in turn. The highest threshold is taken."""
        is_candidate = (positives > 0) & (negatives > 0)
        if self.sample.has_negative_weights:
            for counts, total in ((tp, positives), (fp, negatives)):
                is_candidate = is_candidate & (counts >= -_ROUNDING * total) & (counts <= total + _ROUNDING * total)
        for number, aim in enumerate(self._aims(rule, tp, fp, positives, negatives)):
            merit = np.where(is_candidate, aim, np.nan)
            best = scope.gather(f"aim {number}", partial(np.fmax.reduce, merit, axis=1, keepdims=True), "max")
            is_candidate = merit >= best - _ROUNDING * abs(best) - _ROUNDING**2
        return np.asarray(is_candidate)

    def _aims(self, rule: Rule, tp: Floats, fp: Floats, positives: Any, negatives: Any) -> list[Floats]:
        """What to maximise at each point; NaN rules a point out."""
        recall, fpr = tp / positives, fp / negatives
        share = self.prevalence or positives / (positives + negatives)
        match rule.rule:
            case "youden":
                return [1 + recall - fpr]
            case "closest_to_corner":
                return [2 - np.hypot(1 - recall, fpr)]
            case "equal_error":
                return [2 - np.abs(1 - recall - fpr)]
            case "best_f1":
                return [2 * tp / (tp + fp + positives)]
            case "best_significance":
                return [np.where(tp + fp > 0, self._has_background, np.nan), _significance(recall, fpr, share)]
            case "lowest_cost":
                missed = (positives - tp) / positives
                return [-((rule.cost_fp or 0) * (1 - share) * fpr + (rule.cost_fn or 0) * share * missed)]
            case "flag_at_most":
                return [_where_met(recall, -recall * share - fpr * (1 - share), -(rule.value or 0))]
        aim, held = self._floored(rule, recall, fpr, share)
        return [_where_met(aim, held, rule.value or 0), held]

    @cached_property
    @quietly
    def _has_background(self) -> Bools:
        """Whether each point flags enough effective negative rows (Kish 1965)."""
        table, weights = self.table, self.table.sample.weights
        squares = (
            table.fp if weights is None else table.reweighted("squared", replace(table.sample, weights=weights**2)).fp
        )
        return np.asarray((table.fp > 0) & (table.fp**2 >= LEAST_BACKGROUND * squares * (1 - _ROUNDING)))

    def lacks_background(self, rule: Rule, point: int) -> bool:
        if rule.rule != "best_significance":
            return False
        at_hand = np.arange(len(self.table.fp)) == point - self.table.start
        return not self.table.steps.gather(f"background at {point}", lambda: self._has_background[at_hand].any())

    def _floored(self, rule: Rule, recall: Floats, fpr: Floats, share: Any) -> tuple[Floats, Floats]:
        """For a floor: what to maximise, and what is held to the floor. With a bound, that is NaN unless it is sure."""
        (negatives, positives), floor, risk = self.class_units, np.float64(rule.value or 0), (1 - self.confidence) / 2
        if rule.rule == "recall_at_least":
            aim, held, hits, misses = 1 - fpr, recall, recall * positives, (1 - recall) * positives
        elif rule.rule == "specificity_at_least":
            aim, held, hits, misses = recall, 1 - fpr, (1 - fpr) * negatives, fpr * negatives
        else:
            aim, hits, misses = recall, recall * positives, fpr * negatives
            held = recall * share / (recall * share + fpr * (1 - share))
            held = np.where((held >= 0) & (held <= 1), held, np.nan)
            # The floor for the effective rows, whose classes have other shares.
            usual = self.prevalence or self.table.positives / (self.table.positives + self.table.negatives)
            floor = 1 / (1 + (1 - floor) / floor * usual / (1 - usual) * negatives / positives)
            risk = risk_of_each_try(float(floor), positives, risk)
        return aim, np.where(
            is_surely_above(hits, misses, floor, risk), held, np.nan
        ) if rule.bound == "lower_ci" else held

    def may_lie_beyond(self, rule: Rule, tp: float) -> bool:
        """Whether a floor allows so few errors that a sample of this size might well hold none of them.

        The true threshold may then lie past all scores at hand, where no resample can put it (Wilks 1941).
        """
        (negatives, positives), floor, table = self.class_units, rule.value or 0, self.table
        if rule.rule == "precision_at_least" and floor:
            odds = self.prevalence / (1 - self.prevalence) if self.prevalence else table.positives / table.negatives
            units, error_rate = negatives, float(tp / table.positives * odds * (1 - floor) / floor)
        elif rule.rule in ("specificity_at_least", "recall_at_least"):
            units, error_rate = positives if rule.rule == "recall_at_least" else negatives, 1 - floor
        else:
            return False
        return bool((1 - np.clip(error_rate, 0, 1)) ** units > (1 - self.confidence) / 2)

    def resample(self, rule: Rule, weights: Floats, within: Bools | None) -> Floats:
        """The confusion matrix of the rows `within` under each row of `weights`, with the threshold chosen anew.

        A resample in which no point meets the rule flags nothing; leaving it out would flatter the model.
        """
        table = self.table
        tp, fp = kernels.resampled_counts(table.ranks, table.positive, weights, table.order)
        chosen = np.arange(len(weights)), self._chosen_in(rule, tp, fp)
        if within is not None:
            tp, fp = kernels.resampled_counts(table.ranks, table.positive, weights * within, table.order)
        return _matrices(tp[chosen], fp[chosen], tp[:, -1], fp[:, -1])

    def resample_luck(self, rule: Rule, point: int, weights: Floats) -> Floats:
        """For each row of `weights`, four confusion matrices: at the resample's own point and at `point`, first in
        the resample and then in the rows themselves."""
        table, each = self.table, np.arange(len(weights))[:, None]
        tp, fp = kernels.resampled_counts(table.ranks, table.positive, weights, table.order)
        points = np.column_stack([self._chosen_in(rule, tp, fp), np.full(len(weights), point)])
        resampled = _matrices(tp[each, points], fp[each, points], tp[:, -1:], fp[:, -1:])
        return np.hstack([resampled, _matrices(table.tp[points], table.fp[points], table.tp[-1], table.fp[-1])])


def _matrices(tp: Floats, fp: Floats, positives: Any, negatives: Any) -> Floats:
    return np.stack([negatives - fp, fp, positives - tp, tp], axis=-1).reshape(*tp.shape, 2, 2)


def _significance(recall: Any, fpr: Any, share: Any) -> Floats:
    """s / sqrt(s + b), for a total weight of 1."""
    return np.asarray(recall * share / np.sqrt(recall * share + fpr * (1 - share)))


def _where_met(aim: Floats, held: Floats, floor: float) -> Floats:
    return np.where(held >= floor - _ROUNDING, aim, np.nan)
