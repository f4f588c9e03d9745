"""Where the numbers would mislead, whatever the task. A task has more warnings of its own."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalserve_service.errors import quoted
from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.evaluation.gates import gated_models
from evalserve_service.evaluation.row_evidence import RowEvidence
from evalserve_service.metrics.bootstrap import fewest_resamples
from evalserve_service.metrics.estimates import value_of
from evalserve_service.metrics.predictions import Predictions
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.results import ResultWarning

# From this many effective rows in each class, the intervals keep their coverage in simulation.
ENOUGH_UNITS = 50


def has_few_events(predictions: Predictions) -> bool:
    return predictions.fewest_units < ENOUGH_UNITS - 1e-9


def data_warnings(predictions: Predictions, classes: Sequence[str]) -> Iterator[ResultWarning]:
    """About the truth, whatever the model says."""
    sample, weights = predictions.sample, predictions.truth.weights
    if has_few_events(predictions):
        code, units = min(predictions.class_units.items(), key=lambda item: item[1])
        whose = f"The class {quoted(classes[code])} has" if classes else "There are"
        unit = "rows" if sample.is_plain else "effective rows" if sample.groups is None else "effective groups"
        message = f"{whose} {units:.3g} {unit}. Below {ENOUGH_UNITS}, intervals and tests may claim too much."
        yield ResultWarning(code="few_events", message=message)
    if weights is not None and (negative := np.count_nonzero(weights < 0)):
        message = f"{negative:,} rows have a negative weight. A metric that they push out of its range is null."
        yield ResultWarning(code="negative_weights", message=message)


def resample_warnings(options: EvaluationOptions) -> Iterator[ResultWarning]:
    if 0 < options.bootstrap < (enough := 2 * fewest_resamples(options.confidence)):
        message = f"With fewer than {enough:,} resamples, the ends of the intervals are mostly chance."
        yield ResultWarning(code="few_resamples", message=message)


def model_warnings(name: str, evidence: Evidence, classes: Sequence[str]) -> Iterator[ResultWarning]:
    task = evidence.selection.task
    yield from task.warnings(name, evidence.predictions, classes)
    # The AUC is not worth a sort that nothing else needs.
    if task.chance_metric and evidence.selection.sorts_scores:
        auc = value_of(evidence.predictions, task.chance_metric)
        if auc is not None and auc < 0.5 - 1e-12:
            message = f"The AUC is {auc:.3f}, below chance. {task.below_chance(classes)}"
            yield ResultWarning(code="worse_than_chance", message=message, model=name)


def cut_warnings(
    models: Mapping[str, RowEvidence], names: Sequence[str], options: EvaluationOptions
) -> Iterator[ResultWarning]:
    asked = [(model, rule) for model in models for rule in options.operating_points]
    for gate in options.gates:
        if gate.operating_point:
            gated = (*gated_models(gate, names, "/gates"), gate.versus)
            asked += [(model, gate.operating_point) for model in models if model in gated]
    if asked:
        message = "An operating point is chosen and judged on the same rows, so it will do worse on new ones."
        yield ResultWarning(code="threshold_chosen_on_same_data", message=message)
    cuts = {
        (model, f"{rule.rule} {rule.value}".removesuffix(" None")): models[model].cut(rule) for model, rule in asked
    }
    for (model, rule_text), cut in cuts.items():
        if cut and cut.beyond is not None:
            message = (
                f"At {rule_text}, these rows allow too few errors to place the threshold. "
                "The true one may lie past all scores seen, and the point may be far worse than it looks."
            )
            yield ResultWarning(code="few_events", message=message, model=model)
        if cut and cut.is_saturated:
            message = (
                f"At {rule_text}, logits on both sides of the cut round to the probability {cut.threshold:g}. "
                'For a threshold that parts them, ask again with score_type: "score".'
            )
            yield ResultWarning(code="threshold_saturated", message=message, model=model)
