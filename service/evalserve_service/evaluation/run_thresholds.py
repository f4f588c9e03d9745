"""A threshold that is taken from another run, as when it was chosen on validation rows."""

from collections.abc import Iterable

from evalserve_service.evaluation.work import Storage, UsedThreshold
from evalserve_service.schemas.base import Better, ScoreType
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.questions import RunThreshold, Threshold

RunThresholds = dict[str, dict[str, UsedThreshold]]  # by the run's id and the model's name
UNNAMED = "model"


def load_thresholds(asked: Iterable[tuple[str, Threshold | None]], storage: Storage) -> RunThresholds:
    """`asked` are a request's thresholds, after their pointers."""
    pointers = {each.run: f"{pointer}/run" for pointer, each in asked if isinstance(each, RunThreshold)}
    return {run_id: storage.thresholds(run_id, pointer) for run_id, pointer in pointers.items()}


def used_threshold(asked: RunThreshold, name: str, found: RunThresholds, pointer: str) -> UsedThreshold:
    """By the model's name. A run's lone model also answers if either of the two has none."""
    models = found[asked.run]
    if name not in models and len(models) == 1 and UNNAMED in (name, *models):
        name = next(iter(models))
    if name not in models:
        raise InvalidRequest(f"That run has no model named {quoted(name)}. It has {listed(models)}.", pointer)
    if models[name].threshold is None:
        raise InvalidRequest(
            f"That run has no single threshold for {quoted(name)} that can be reused. Either it used hard "
            "predictions, or each fold chose its own threshold, or no threshold met its rule. Give a number or a rule.",
            pointer,
        )
    return models[name]


def same_units(one: ScoreType | None, other: ScoreType | None) -> bool:
    """Whether a threshold means the same. Raw scores may happen to lie in [0, 1], and so pass for probabilities."""
    return one == other or ("percent" not in (one, other) and {one, other} != {"logit", "score"})


def check_units(
    used: UsedThreshold, score_type: ScoreType | None, direction: Better, target: Target, pointer: str
) -> None:
    if used.positive_label in target.classes and used.positive_label != target.positive_label:
        detail = (
            f"That run's threshold is for the positive_label {quoted(used.positive_label)}. Use the same positive "
            "class here."
        )
        raise InvalidRequest(detail, pointer)
    is_outside = score_type == "probability" != used.score_type and not 0 <= (used.threshold or 0) <= 1
    if used.direction != direction or is_outside or not same_units(used.score_type, score_type):
        raise InvalidRequest(
            f"That run's threshold is for the score_type {quoted(used.score_type)} and the direction "
            f"{quoted(used.direction)}, but these scores have {quoted(score_type)} and {quoted(direction)}. "
            "Set both as they were in that run.",
            pointer,
        )
