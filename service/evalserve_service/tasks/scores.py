"""Infers the type of a model's scores. If the type is ambiguous, the request must state it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.questions import Threshold
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tasks.inputs import Column, ModelInput
from evalserve_service.tasks.names import words_of

LARGEST_SCORE = 1e307
NEAR_ZERO = -0.25
_ROUNDING = 1e-6
_HIGHEST: dict[ScoreType | None, float] = {"probability": 1, "confidence": 1, "percent": 100}
_HALF_PRECISION = 0.008  # how far a sum of bfloat16 probabilities may be off


@dataclass(frozen=True)
class Scores:
    """How a model's columns of scores are to be read. The fields are those of `ModelColumns`."""

    places: list[int]
    score_type: ScoreType | None = None  # None for numbers that do not tell classes apart
    lacks: dict[str, str] = field(default_factory=dict)


def numbers_of(columns: Sequence[Column]) -> list[Floats]:
    return [column.numbers(LARGEST_SCORE) for column in columns]


def check_range(scores: Sequence[Floats], columns: Sequence[Column], stated: ScoreType | None) -> None:
    for values, column in zip(scores, columns, strict=True) if stated in _HIGHEST else ():
        highest = _HIGHEST[stated]
        if not _lie_within([values], highest):
            position = int(np.argmax((values < -_ROUNDING) | (values > highest * (1 + _ROUNDING))))
            raise InvalidRequest(
                f"Position {position} holds {values[position]}, but a {stated} lies in [0, {highest}]. "
                'Fix it, or set score_type to "score", "logit" or "percent".',
                column.pointer,
            )


def _lie_within(scores: Sequence[Floats], highest: float) -> bool:
    return all(values.min() >= -_ROUNDING and values.max() <= highest * (1 + _ROUNDING) for values in scores)


def score_type_of(scores: Sequence[Floats], model: ModelInput, share_a_sum: bool = False) -> ScoreType:
    """Probabilities if all lie in [0, 1], unless the request says otherwise. The columns of the classes of one outcome
    `share_a_sum`."""
    check_range(scores, model.score_columns, model.score_type)
    if model.score_type == "confidence" and not (model.scores and model.predictions):
        detail = "A confidence refers to the predicted class, so it needs both predictions and one column of scores."
        raise InvalidRequest(detail, f"{model.pointer}/score_type")
    if model.score_type == "confidence" and model.direction == "lower":
        raise InvalidRequest(
            "direction does not apply to confidence scores. Leave it out.", f"{model.pointer}/direction"
        )
    if model.score_type == "logit" and not share_a_sum:
        _refuse_log_probabilities(scores, model)
    if model.score_type == "percent":
        _refuse_share_as_percent(scores, model.threshold, model.pointer)
    if model.score_type:
        return model.score_type
    if _lie_within(scores, 1):
        return "probability"
    if _look_like_percent(scores, model.threshold, share_a_sum):
        raise InvalidRequest(
            'The scores lie between 0 and 100. Set score_type: "percent" if they are probabilities in percent, '
            'or "score" if they are not.',
            f"{model.pointer}/score_type",
        )
    return "score"


def _look_like_percent(scores: Sequence[Floats], threshold: Threshold | None, share_a_sum: bool) -> bool:
    if not _lie_within(scores, 100):
        return False
    if share_a_sum:
        return missed_sum(scores, 100) is None
    # A rule suits any scale, and a threshold above 1 shows that the caller knows this one.
    if threshold is not None and not (isinstance(threshold, float) and threshold <= 1):
        return False
    low, high = min(each.min() for each in scores), max(each.max() for each in scores)
    is_cut_too_low = isinstance(threshold, float) and 0 < threshold < 1 and high > 10 and np.median(scores) > 1
    return bool(is_cut_too_low or (high > 40 and low <= high / 4))


def _refuse_share_as_percent(scores: Sequence[Floats], threshold: Threshold | None, pointer: str) -> None:
    """A cut below 1% is plausible only where most scores are that low too."""
    if isinstance(threshold, float) and 0 < threshold < 1 and np.median(scores) > 1:
        raise InvalidRequest(
            f"With scores in percent the threshold is in percent too, and {threshold:g}% lies below most of the "
            f"scores. Write {100 * threshold:g} for a probability of {threshold:g}. For a threshold of "
            f'{threshold:g}%, set score_type: "score".',
            f"{pointer}/threshold",
        )


def _refuse_log_probabilities(scores: Sequence[Floats], model: ModelInput) -> None:
    """Logits thin out towards their top, so they hardly ever stop at 0 after 8 values within a quarter of it."""
    near = (each[each > NEAR_ZERO] for each in scores)
    if all(each.max() <= 0 for each in scores) and any(len(each) >= 8 and len(np.unique(each)) >= 3 for each in near):
        raise InvalidRequest(
            "The scores crowd just below 0 and none lies above it, so they look like log-probabilities, not logits. "
            "Send the probabilities, or every class's log-probability as class_scores; or set score_type: "
            '"score".',
            f"{model.pointer}/score_type",
        )


def missed_sum(scores: Sequence[Floats], total: float) -> float | None:
    """The sum of a row that lies farthest from `total`, if rounding does not explain it."""
    sums = sum(scores[1:], scores[0])
    worst = float(max(sums.min(), sums.max(), key=lambda each: abs(each - total)))
    if (miss := abs(worst - total)) <= _HALF_PRECISION * total:
        return None
    for places in range(0 if total > 1 else 1, 7):
        if all(np.allclose(each, each.round(places), 0, 1e-7 * total) for each in scores):
            return None if miss <= len(scores) * 10.0**-places / 2 + 1e-9 else worst
    return worst


def is_named_rank(column: Column) -> bool:
    return not {"rank", "ranks", "ranking", "position"}.isdisjoint(words_of(column.values.name))


def rank_refusal(model: ModelInput) -> InvalidRequest:
    return InvalidRequest(
        'The scores look like ranks. Set direction: "lower" if the first rank is the best, '
        'or "higher" if a higher number is.',
        f"{model.pointer}/direction",
    )


def lack_of_a_cut(scores: Sequence[Floats]) -> dict[str, str]:
    """For raw scores with neither a threshold nor predictions."""
    if any(each.min() < 0 for each in scores) and any(each.max() > 0 for each in scores):
        return {}
    return {"labels": "All scores lie on one side of 0, so the default threshold separates no rows. Give a threshold."}
