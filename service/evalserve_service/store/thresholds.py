"""The threshold of each model of a stored run, read without the rest of its result."""

import msgspec

from evalserve_service.schemas.base import Better, ScoreType
from evalserve_service.work import UsedThreshold


class _Matrix(msgspec.Struct):
    threshold: float | None = None


class _Model(msgspec.Struct):
    name: str
    confusion_matrix: _Matrix | None = None
    score_type: ScoreType | None = None
    direction: Better = "higher"


class _Warning(msgspec.Struct):
    code: str
    model: str | None = None


class _Result(msgspec.Struct):
    warnings: list[_Warning]
    models: list[_Model] = []


class _Run(msgspec.Struct):
    result: _Result


def thresholds_of(run: bytes) -> dict[str, UsedThreshold]:
    result = msgspec.json.decode(run, type=_Run).result
    unsound = {each.model for each in result.warnings if each.code in ("threshold_rule_not_met", "threshold_saturated")}
    return {
        model.name: UsedThreshold(
            threshold=model.confusion_matrix.threshold
            if model.confusion_matrix and model.name not in unsound
            else None,
            score_type=model.score_type,
            direction=model.direction,
        )
        for model in result.models
    }
