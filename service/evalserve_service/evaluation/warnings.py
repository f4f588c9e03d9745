"""Where an evaluation's numbers would mislead."""

from collections.abc import Sequence

import numpy as np

from evalserve_service.errors import listed, quoted
from evalserve_service.metrics.inputs import Floats, Truth
from evalserve_service.metrics.measures import Measures
from evalserve_service.metrics.sample import Sample, units_by_class
from evalserve_service.schemas.results import ResultWarning

# From this many effective rows in each class, the intervals keep their coverage in simulation.
ENOUGH_UNITS = 50


def _warning(code: str, message: str, model: str | None = None) -> ResultWarning:
    return ResultWarning(code=code, message=message, model=model)


def has_few_events(measures: Measures) -> bool:
    return measures.fewest_units < ENOUGH_UNITS - 1e-9


def data_warnings(truth: Truth, classes: Sequence[str], sample: Sample | None = None) -> list[ResultWarning]:
    sample, warnings = sample or Sample.of(truth), []
    code, units = min(units_by_class(truth, sample).items(), key=lambda item: item[1])
    if units < ENOUGH_UNITS - 1e-9:
        whose = f"The class {quoted(classes[code])} has" if classes else "There are"
        unit = "rows" if sample.is_plain else "effective rows" if sample.groups is None else "effective groups"
        message = f"{whose} {units:.3g} {unit}. Below {ENOUGH_UNITS}, intervals and tests may claim too much."
        warnings.append(_warning("few_events", message))
    if truth.weights is not None and (negative := np.count_nonzero(truth.weights < 0)):
        message = f"{negative:,} rows have a negative weight. A measure that they push out of its range is null."
        warnings.append(_warning("negative_weights", message))
    return warnings


def model_warnings(name: str, measures: Measures, classes: Sequence[str]) -> list[ResultWarning]:
    if (counts := measures.confusion) is None:
        return _regression_warnings(name, measures)
    warnings = _count_warnings(name, counts, classes, measures.threshold)
    metric = "roc_auc" if measures.truth.task == "binary" else "roc_auc_ovr"
    auc = measures.value(metric) if metric in measures.names else None
    if auc is not None and auc < 0.5 - 1e-12:
        doubt = f"Is {quoted(classes[1])} the class that higher scores stand for?"
        doubt = doubt if metric == "roc_auc" else "Do the score columns follow the order of the classes?"
        warnings.append(_warning("worse_than_chance", f"The AUC is {auc:.3f}, below chance. {doubt}", name))
    return warnings


def _count_warnings(name: str, counts: Floats, classes: Sequence[str], threshold: float | None) -> list[ResultWarning]:
    warnings = []
    actual, predicted, total = counts.sum(1), counts.sum(0), counts.sum()
    if actual.max() >= counts.trace() * (1 - 1e-12):
        message = (
            f"Always calling {quoted(classes[actual.argmax()])} would be right for {actual.max() / total:.1%} of the "
            f"rows; the model is right for {counts.trace() / total:.1%}. Look at balanced accuracy or the curves."
        )
        warnings.append(_warning("accuracy_misleading", message, name))
    if np.count_nonzero(predicted) == 1:
        cause = "" if threshold is None else f" All scores lie on one side of the threshold {threshold:g}."
        message = f"Every row is predicted as {quoted(classes[np.abs(predicted).argmax()])}.{cause}"
        warnings.append(_warning("constant_prediction", message, name))
    if len(classes) > 2 and (one_sided := np.flatnonzero((actual == 0) != (predicted == 0))).size:
        message = (
            f"Never predicted, or predicted but absent: {listed(classes[code] for code in one_sided.tolist())}. "
            "The averages count the undefined precision or recall of such a class as 0."
        )
        warnings.append(_warning("undefined_class_metric", message, name))
    return warnings


def _regression_warnings(name: str, measures: Measures) -> list[ResultWarning]:
    actual, predicted = measures.truth.values, measures.predicted
    if actual.min() == actual.max():
        return []
    if predicted.min() == predicted.max():
        return [_warning("constant_prediction", f"Every row is predicted as {predicted[0]:g}.", name)]
    if predicted.min() >= 0 and predicted.max() <= 1 and ((actual == 0) | (actual == 1)).all():
        message = "The labels are 0 and 1, but predictions with fractions make this a regression. Are they scores?"
        return [_warning("predictions_look_like_scores", message, name)]
    return []
