"""Fits of one model on one fold, under one setting of its parameters or many."""

import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from evalserve_service.fitting.folds import Fold, Prepared
from evalserve_service.fitting.plan import CALIBRATION_FOLDS, ModelPlan
from evalserve_service.fitting.splits import inner_splits, stopping_split
from evalserve_service.fitting.weights import training_weights
from evalserve_service.models.calibration import Calibration
from evalserve_service.models.parameters import Params
from evalserve_service.models.training import Prediction, Training, predict
from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.rows import Output


@dataclass(frozen=True)
class Fitted:
    """`estimator` is None where the training rows hold one class, which is then always predicted."""

    fold: Fold
    model: ModelPlan
    prepared: Prepared
    estimator: Any
    converged: bool = True
    calibration: Calibration | None = None

    def output(self, x: Floats) -> Output:
        """About rows whose features are prepared."""
        output = self._own_output(x)
        if self.calibration is None:
            return output
        scores, threshold = self.calibration.probabilities(np.asarray(output.scores)), self.model.threshold
        output = Output(
            scores, "probability", (scores >= 0.5 if scores.ndim == 1 else scores.argmax(1)).astype(np.int32)
        )
        return at_threshold(output, threshold) if isinstance(threshold, float) else output

    def _own_output(self, x: Floats) -> Output:
        model = self.model.uncalibrated
        if self.estimator is None or not len(x):
            only = self.fold.y[_learnable(self.fold, model)][:1]
            scores = np.ones((len(x), 1)) if self.fold.data.classify else None
            return _as_output(Prediction(only.repeat(len(x)), scores, only), self.fold, model)
        probabilities = model.is_probability and not model.source
        return _as_output(predict(self.estimator, x, probabilities, model.entry.top_score_wins), self.fold, model)


@dataclass
class Trial:
    """What one setting predicts for a fold's rows. It has no `fitted` if it shared a fit with other settings."""

    params: Params
    test: Output
    train: Output | None
    seconds: float
    fitted: Fitted | None = None
    notes: frozenset[str] = frozenset()


def _as_output(prediction: Prediction, fold: Fold, model: ModelPlan) -> Output:
    if not np.isfinite(prediction.values if prediction.scores is None else prediction.scores).all():
        raise ValueError(
            "The model's predictions are not finite. The features may be constant or huge, or the fit may have "
            "diverged."
        )
    if prediction.scores is None:
        return Output(predictions=prediction.values.astype(np.float64))
    codes = np.arange(2) if model.source else np.array(fold.data.plan.fit_order)
    unseen = 0 if model.is_probability else prediction.scores.min(initial=0) - 1
    scores = np.full((len(prediction.values), len(codes)), unseen, np.float64)
    scores[:, codes[prediction.classes]] = prediction.scores
    scores = scores[:, 1].copy() if fold.data.plan.task.has_threshold else scores
    output = Output(
        scores, fold.data.plan.score_type(model), codes[prediction.values].astype(np.int32), lacks=model.lacks
    )
    return at_threshold(output, model.threshold) if isinstance(model.threshold, float) else output


def at_threshold(output: Output, threshold: float) -> Output:
    return replace(output, predictions=(np.asarray(output.scores) >= threshold).astype(np.int32), threshold=threshold)


def _learnable(fold: Fold, model: ModelPlan) -> Bools | slice:
    """The training rows, less those of a class that has no weight among them."""
    data = fold.data
    if data.fit_weights is None or not model.entry.uses_weights or model.source:
        return slice(None)
    classes = fold.y if data.classify else np.zeros(len(fold.y), int)
    has_weight = np.bincount(classes, data.fit_weights[fold.train]) > 0
    if not has_weight.any():
        raise ValueError("No training row has a weight above 0.")
    return slice(None) if has_weight.all() else has_weight[classes]


def _training(fold: Fold, model: ModelPlan, params: Params, prepared: Prepared) -> Training:
    data, kept = fold.data, _learnable(fold, model)
    rows = fold.train[kept]
    stopping = stopping_split(data, rows, params["validation_fraction"]) if params.get("early_stopping") else None
    return Training(prepared.train[kept], fold.y[kept], training_weights(data, model, params, rows), stopping)


def _estimator(fold: Fold, model: ModelPlan, params: Params, training: Training) -> Any:
    own, plan = params if training.weights is None else params | {"class_weight": None}, fold.data.plan
    estimator = model.entry.build(fold.data.classify, own, plan.seed)
    if model.entry.takes_gaps:
        estimator.categories = fold.prepared(model, params).categories
    if model.entry.selects_signal:
        estimator.signal = plan.fit_order.index(1)
    return estimator


def _has_one_class(fold: Fold, model: ModelPlan) -> bool:
    return fold.data.classify and not model.source and not np.ptp(fold.y[_learnable(fold, model)])


def _calibration(fold: Fold, model: ModelPlan, params: Params) -> Calibration:
    """On the scores that the training rows get from fits that have not seen them, nor their groups."""
    data, own = fold.data, model.uncalibrated
    splits = inner_splits(data, fold.train, CALIBRATION_FOLDS)
    scores = [np.asarray(try_one(Fold(data, *split), own, params, with_train=False).test.scores) for split in splits]
    rows = np.concatenate([test for _, test in splits])
    weights = np.ones(len(rows)) if data.fit_weights is None else data.fit_weights[rows]
    return Calibration.of(
        str(model.calibrate), np.concatenate(scores), own.is_probability, data.truth.values[rows], weights
    )


def fit(fold: Fold, model: ModelPlan, params: Params) -> Fitted:
    if model.calibrate:
        return replace(
            fit(fold, model.uncalibrated, params), model=model, calibration=_calibration(fold, model, params)
        )
    prepared = fold.prepared(model, params)
    if _has_one_class(fold, model):
        return Fitted(fold, model, prepared, None)
    training = _training(fold, model, params, prepared)
    estimator = _estimator(fold, model, params, training)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        training.fit(estimator)
    return Fitted(fold, model, prepared, estimator, not any(each.category is ConvergenceWarning for each in caught))


def try_one(fold: Fold, model: ModelPlan, params: Params, with_train: bool) -> Trial:
    start = time.perf_counter()
    fitted = fit(fold, model, params)
    seconds, prepared = time.perf_counter() - start, fitted.prepared
    train = fitted.output(prepared.train) if with_train else None
    notes = frozenset(() if fitted.converged else ("not_converged",))
    return Trial(params, fitted.output(prepared.test), train, seconds, fitted, notes)


def sharing_groups(model: ModelPlan, settings: Sequence[Params]) -> list[list[int]]:
    """Positions of the settings, grouped so that one fit serves each group."""
    groups = defaultdict(list)
    for position, params in enumerate(settings):
        swept = None if model.calibrate else model.entry.swept(params)
        key = repr(sorted((name, value) for name, value in params.items() if name != swept)) if swept else position
        groups[key].append(position)
    return list(groups.values())


def _try_together(
    fold: Fold, model: ModelPlan, settings: dict[int, Params], with_train: bool
) -> Iterator[tuple[int, Trial]]:
    assert model.entry.sweep is not None
    (name, sweep), positions = model.entry.sweep, defaultdict(list)
    for position, params in settings.items():
        positions[params[name]].append(position)
    values = sorted(positions)
    largest = settings[positions[values[-1]][0]]
    start, prepared = time.perf_counter(), fold.prepared(model, largest)
    training = _training(fold, model, largest, prepared)
    estimator = _estimator(fold, model, largest, training)
    queries = [prepared.test, prepared.train] if with_train else [prepared.test]
    stages = sweep(estimator, training, queries, values)
    for value, stage in zip(values, stages, strict=True):
        test, *train = (_as_output(Prediction.of(estimator, raw), fold, model) for raw in stage)
        for position in positions[value]:
            yield position, Trial(settings[position], test, train[0] if train else None, time.perf_counter() - start)


def try_each(
    fold: Fold, model: ModelPlan, settings: Sequence[Params], with_train: bool
) -> Iterator[tuple[int, Trial | Exception]]:
    """Each setting's position, with its trial or with why it failed. A failure may be anything an estimator raises."""
    for group in sharing_groups(model, settings):
        left = {position: settings[position] for position in group}
        # If the shared fit fails, single fits tell which of its settings are to blame.
        with suppress(Exception):
            if len(group) > 1 and len(fold.test) and not _has_one_class(fold, model):
                for position, trial in _try_together(fold, model, dict(left), with_train):
                    del left[position]
                    yield position, trial
        for position, params in left.items():
            try:
                yield position, try_one(fold, model, params, with_train)
            except Exception as error:
                yield position, error
