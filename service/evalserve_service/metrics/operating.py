"""Rules that pick a point of the threshold table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.arrays import Bools, Floats, Ints
from evalserve_service.metrics.estimates import quietly
from evalserve_service.metrics.intervals import critical_value, wilson
from evalserve_service.metrics.ranking import Ranking

# Points that differ by rounding alone are tied, and one that lies on a floor meets it.
_ROUNDING = 1e-13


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


class Chooser:
    """Applies rules to one model's table, or to its resamples."""

    def __init__(self, ranking: Ranking, confidence: float, prevalence: float | None) -> None:
        self.table = ranking.table
        self.class_units = ranking.class_units
        self.z = critical_value(confidence)
        self.confidence = confidence
        self.prevalence = prevalence

    def choose(self, rule: Rule) -> int | None:
        points, is_met = self._best(rule, self.table.tp[None], self.table.fp[None])
        return int(points[0]) if is_met[0] else None

    @quietly
    def _best(self, rule: Rule, tp: Floats, fp: Floats) -> tuple[Ints, Bools]:
        """For each row of counts, the point that is best by the rule's aims in turn; of those still tied, the
        highest threshold. Where none meets the rule it is point 0, which flags nothing."""
        is_candidate = (tp[:, -1:] > 0) & (fp[:, -1:] > 0)
        for aim in self._aims(rule, tp, fp):
            merit = np.where(is_candidate, aim, np.nan)
            best = np.fmax.reduce(merit, axis=1, keepdims=True)
            is_candidate = merit >= best - _ROUNDING * abs(best) - _ROUNDING**2
        return is_candidate.argmax(1), np.asarray(is_candidate.any(1))

    def _aims(self, rule: Rule, tp: Floats, fp: Floats) -> list[Floats]:
        """What to maximise at each point; NaN rules a point out."""
        positives, negatives = tp[:, -1:], fp[:, -1:]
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
                return [np.where(tp + fp > 0, tp / np.sqrt(tp + fp), np.nan)]
            case "lowest_cost":
                missed = (positives - tp) / positives
                return [-((rule.cost_fp or 0) * (1 - share) * fpr + (rule.cost_fn or 0) * share * missed)]
            case "flag_at_most":
                return [_where_met(recall, -(tp + fp) / (positives + negatives), -(rule.value or 0))]
        aim, held = self._floored(rule, recall, fpr, share)
        return [_where_met(aim, held, rule.value or 0), held]

    def _floored(self, rule: Rule, recall: Floats, fpr: Floats, share: Any) -> tuple[Floats, Floats]:
        """For a floor: what to maximise, and what is held to the floor."""
        negatives, positives = self.class_units

        def held(hits: Floats, misses: Floats) -> Any:
            return wilson(hits, misses, self.z)[0] if rule.bound == "lower_ci" else hits / (hits + misses)

        if rule.rule == "recall_at_least":
            return 1 - fpr, held(recall * positives, (1 - recall) * positives)
        if rule.rule == "specificity_at_least":
            return recall, held((1 - fpr) * negatives, fpr * negatives)
        # The precision of the effective rows, with its odds moved to the prevalence.
        precision = held(recall * positives, fpr * negatives)
        hits, misses = precision * share / positives, (1 - precision) * (1 - share) / negatives
        return recall, np.where((precision >= 0) & (precision <= 1), hits / (hits + misses), np.nan)

    def may_lie_beyond(self, rule: Rule, point: int) -> bool:
        """Whether a floor allows so few errors that a sample of this size might well hold none of them.

        The true threshold may then lie past all scores at hand, where no resample can put it (Wilks 1941).
        """
        (negatives, positives), floor, table = self.class_units, rule.value or 0, self.table
        if rule.rule == "precision_at_least" and floor:
            odds = self.prevalence / (1 - self.prevalence) if self.prevalence else table.tp[-1] / table.fp[-1]
            units, error_rate = negatives, table.tp[point] / table.tp[-1] * odds * (1 - floor) / floor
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
        chosen = np.arange(len(weights)), self._best(rule, tp, fp)[0]
        if within is not None:
            tp, fp = kernels.resampled_counts(table.ranks, table.positive, weights * within, table.order)
        cells = [fp[:, -1] - fp[chosen], fp[chosen], tp[:, -1] - tp[chosen], tp[chosen]]
        return np.stack(cells, axis=1).reshape(-1, 2, 2)


def _where_met(aim: Floats, held: Floats, floor: float) -> Floats:
    return np.where(held >= floor - _ROUNDING, aim, np.nan)
