"""The outcome of a step, and its form in the database: MessagePack, with arrays as their bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_origin

import msgspec
import numpy as np
from pydantic import BaseModel

from evalserve_service.fitting.results import Importance, Overtraining
from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.models import Explanation
from evalserve_service.schemas.results import Metric, ResultWarning
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.estimates import Values
from evalserve_service.statistics.rows import Output


@dataclass
class FoldPredictions:
    """A model's output for these rows of the table."""

    repeat: int
    fold: int
    rows: Ints
    output: Output


@dataclass
class FoldMetrics:
    """Of a fold's training or test rows, or of one of their classes against the rest."""

    values: Values
    confusion: Floats | None = None
    tpr: Floats | None = None  # the heights of the ROC curve over a grid that all folds share
    precision: Floats | None = None
    classes: list["FoldMetrics"] = field(default_factory=list)
    on_rows: dict[str, Metric] = field(default_factory=dict)  # with intervals, for the first training rows
    cautious: Values = field(default_factory=dict)  # without their bias, where the folds are not random


@dataclass
class FoldOutcome:
    variant: int
    repeat: int
    fold: int
    n_train: int
    n_test: int
    params: dict[str, Any]
    seconds: float
    notes: list[str]
    on_test: FoldMetrics
    on_train: FoldMetrics
    threshold: float | None = None
    test: FoldPredictions | None = None
    train: FoldPredictions | None = None
    overtraining: list[Overtraining] = field(default_factory=list)
    importance: list[Importance] = field(default_factory=list)


@dataclass
class RoundSums:
    """Sums over some rounds of a bias-variance decomposition, for each row that they tested."""

    variant: int
    counts: Floats
    means: Floats  # rows by outputs
    squares: Floats  # of the deviations from `means`
    train_error: float
    fits: list[Floats]
    notes: list[str]
    values: list[Values]  # the metrics that the request names, in each round


@dataclass
class Outcome:
    folds: list[FoldOutcome] = field(default_factory=list)
    sums: list[RoundSums] = field(default_factory=list)
    failures: dict[int, Problem] = field(default_factory=dict)  # by variant
    explanation: Explanation | None = None
    warnings: list[ResultWarning] = field(default_factory=list)


def test_to_train(folds: Sequence[FoldOutcome]) -> float:
    return sum(fold.n_test for fold in folds) / sum(fold.n_train for fold in folds)


def fit_problem(error: Exception, where: str) -> Problem:
    detail = f"The model could not be fitted {where}. {' '.join(str(error).split())[:600] or type(error).__name__}"
    return Problem.of(422, "fit_failed", detail)


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return value.model_dump() if isinstance(value, BaseModel) else value.item()


def _unpack(kind: Any, packed: Any) -> Any:
    if (get_origin(kind) or kind) is np.ndarray:
        dtype, shape, content = packed
        return np.frombuffer(content, dtype).reshape(shape)
    return kind.model_validate(packed)


encode = msgspec.msgpack.Encoder(enc_hook=_pack).encode
decode = msgspec.msgpack.Decoder(Outcome, dec_hook=_unpack).decode
