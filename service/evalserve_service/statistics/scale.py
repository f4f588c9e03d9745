"""How a model's scores relate to probabilities, and to thresholds in the caller's units."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Bools, Floats, ScoreType


def gives_probabilities(score_type: ScoreType | None) -> bool:
    return score_type not in (None, "score")


def default_threshold(score_type: ScoreType | None) -> float:
    return 50.0 if score_type == "percent" else 0.5 if gives_probabilities(score_type) else 0.0


@dataclass(frozen=True)
class ScoreScale:
    """The metrics get scores of which higher means positive. Those that came the other way round are negated, as
    1 - score would tie the smallest."""

    score_type: ScoreType | None = None
    is_reversed: bool = False

    @property
    def sign(self) -> int:
        return -1 if self.is_reversed else 1

    @property
    def is_plain(self) -> bool:
        """Whether `probabilities` leaves the scores as they are."""
        return self.score_type == "score" or not (self.is_reversed or self.score_type in ("logit", "percent"))

    def probabilities(self, scores: Floats) -> Floats:
        """Of one class against the rest."""
        if self.is_plain:
            return scores
        if self.score_type == "logit":
            return np.asarray(special.expit(scores))
        return scores / (100 if self.score_type == "percent" else 1) + self.is_reversed

    def cuts(self, scores: Floats) -> Floats:
        """The threshold that each score just reaches, times `sign`. With logits a threshold is a probability."""
        return np.asarray(self.sign * special.expit(self.sign * scores)) if self.score_type == "logit" else scores

    def flags(self, scores: Floats, threshold: float) -> Bools:
        return self.cuts(scores) >= self.sign * threshold
