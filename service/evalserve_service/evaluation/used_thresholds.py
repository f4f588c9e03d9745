"""The threshold of each model of a stored run, read without the rest of its result."""

from typing import Any

import msgspec

from evalserve_service.evaluation.work import UsedThreshold
from evalserve_service.schemas.base import Better, ScoreType
from evalserve_service.statistics.scale import default_threshold


class _Matrix(msgspec.Struct):
    threshold: float | None = None


class _Model(msgspec.Struct):
    name: str
    confusion_matrix: _Matrix | None = None
    score_type: ScoreType | None = None
    direction: Better = "higher"
    operating_points: list[msgspec.Raw] = []


class _Warning(msgspec.Struct):
    code: str
    model: str | None = None


class _Result(msgspec.Struct):
    warnings: list[_Warning]
    models: list[_Model] = []
    positive_label: str | None = None


class _Asked(msgspec.Struct):
    threshold: Any = None


class _Run(msgspec.Struct):
    result: _Result
    request: _Asked


def thresholds_of(run: bytes) -> dict[str, UsedThreshold]:
    result, asked = (found := msgspec.json.decode(run, type=_Run)).result, found.request
    unsound = {each.model for each in result.warnings if each.code in ("threshold_rule_not_met", "threshold_saturated")}
    if asked.threshold is None:  # then the default cut is not the point that the run was asked to choose
        at_default = (
            each for each in result.models if each.confusion_matrix == _Matrix(default_threshold(each.score_type))
        )
        unsound |= {model.name for model in at_default if model.operating_points}
    return {
        model.name: UsedThreshold(
            threshold=model.confusion_matrix.threshold
            if model.confusion_matrix and model.name not in unsound
            else None,
            score_type=model.score_type,
            direction=model.direction,
            positive_label=result.positive_label,
        )
        for model in result.models
    }
