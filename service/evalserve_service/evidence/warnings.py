"""Where the numbers would mislead, whatever the task. A task has more warnings of its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.evidence.proxies import NOT_RANDOM, ProxyEvidence
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.thresholds import ChosenThreshold
from evalserve_service.evidence.verdicts import gated_models
from evalserve_service.schemas.errors import listed, quoted
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.wording import words
from evalserve_service.statistics.bootstrap import fewest_resamples
from evalserve_service.statistics.estimates import heavy_tailed, value_of
from evalserve_service.statistics.operating import LEAST_BACKGROUND
from evalserve_service.statistics.predictions import Predictions

# From this many effective rows in each class, the intervals keep their coverage in simulation.
ENOUGH_UNITS = 50
_MANY_DROPPED = 0.05


def has_few_events(predictions: Predictions) -> bool:
    return predictions.fewest_units < ENOUGH_UNITS - 1e-9


def data_warnings(predictions: Predictions, classes: Sequence[str]) -> Iterator[ResultWarning]:
    """About the truth, whatever the model says."""
    sample = predictions.sample
    if has_few_events(predictions):
        code, units = min(predictions.class_units.items(), key=lambda item: item[1])
        whose = f"The class {quoted(classes[code])} has" if classes else "The data have"
        unit = "effective " * (not sample.is_plain) + (predictions.unit if sample.groups is None else "groups")
        unit = unit.replace("ies", "y").removesuffix("s") if units == 1 else unit
        message = (
            f"{whose} {units:.3g} {unit}, and below {ENOUGH_UNITS} the intervals are wide and the tests are only "
            "approximate."
        )
        yield ResultWarning(code="few_events", message=message)
    if negative := sample.n_negative_weights:
        message = (
            f"{negative:,} {predictions.unit} have a negative weight. A metric is null if the negative weights push "
            "it out of its range."
        )
        yield ResultWarning(code="negative_weights", message=message)


def resample_warnings(options: EvaluationOptions) -> Iterator[ResultWarning]:
    if 0 < options.bootstrap < (enough := 2 * fewest_resamples(options.confidence)):
        message = f"With fewer than {enough:,} resamples, the ends of the intervals are mostly random noise."
        yield ResultWarning(code="few_resamples", message=message)


def model_warnings(name: str, evidence: Evidence, classes: Sequence[str]) -> Iterator[ResultWarning]:
    task = evidence.selection.task
    is_unmet = isinstance(evidence, RowEvidence) and evidence.chosen and not evidence.chosen.is_met
    for warning in task.warnings(name, evidence.predictions, classes, evidence.selection.metrics):
        if not (is_unmet and warning.code == "constant_prediction"):  # threshold_rule_not_met says why
            yield warning
    if isinstance(evidence, ProxyEvidence) and any(map(evidence.is_not_random, evidence.selection.metrics)):
        yield ResultWarning(code="labels_not_random", message=NOT_RANDOM, model=name)
    # The AUC is not worth a sort that nothing else needs.
    if task.chance_metric and evidence.selection.sorts_scores:
        auc = value_of(evidence.predictions, task.chance_metric)
        if auc is not None and auc < 0.5 - 1e-12:
            message = f"The {task.metric(task.chance_metric).plain_name} is {auc:.3f}, below chance."
            message += f" {task.below_chance(classes)}"
            yield ResultWarning(code="worse_than_chance", message=message, model=name)


def thin_slice_warnings(thin: Sequence[str]) -> Iterator[ResultWarning]:
    if thin:
        message = (
            f"These slices, or a class in them, have fewer than {ENOUGH_UNITS} effective rows or queries, "
            f"so their intervals are wide: {listed(thin)}."
        )
        yield ResultWarning(code="few_events", message=message)


def dropped_row_warnings(n: int, n_dropped: int) -> Iterator[ResultWarning]:
    if (share := n_dropped / (n + n_dropped)) > _MANY_DROPPED:
        message = (
            f"{share:.1%} of the rows were left out. The metrics cover only the remaining rows, which may be the "
            "easier ones."
        )
        yield ResultWarning(code="many_rows_dropped", message=message)


def source_warnings(layout: Layout) -> Iterator[ResultWarning]:
    """About the runs that an evaluation took its predictions from."""
    if mixed := " and ".join(layout.mixed):
        message = (
            f"The runs have different {mixed}, so no gate is decided. Paired runs use those of the first run. Send "
            f"{mixed} with this request to judge all models by the same ones."
        )
        yield ResultWarning(code="weights_differ", message=message)
    for model in layout.models:
        if model.has_unmet_rule:
            message = (
                "In some folds no threshold met the rule, so nothing was flagged. Gates on confusion-matrix metrics "
                "cannot be decided."
            )
            yield ResultWarning(code="threshold_rule_not_met", message=message, model=model.name)
        if model.is_out_of_fold:
            message = (
                "Out-of-fold predictions share their training rows, so intervals and tests use "
                f"{model.variance_factor:.3g} times the variance of independent rows."
            )
            yield ResultWarning(code="rows_not_independent", message=message, model=model.name)


def tail_warnings(model: str, evidence: Evidence, on_slices: Mapping[str, list[str]]) -> Iterator[ResultWarning]:
    """`on_slices` has the metrics that a few rows of each slice carry."""
    overall = heavy_tailed(evidence.predictions, evidence.selection.metrics)
    others = {
        name: own for name, found in on_slices.items() if (own := [each for each in found if each not in overall])
    }
    sliced = list(dict.fromkeys(metric for found in others.values() for metric in found))
    for metrics, where in ((overall, ""), (sliced, f" in {listed(others)}")):
        if metrics:
            message = (
                f"A few rows dominate {listed(metrics, len(metrics))}{where}, so the intervals are wide and the tests "
                "are only approximate. Look at the largest errors and weights, or judge by a bounded metric or a "
                "median."
            )
            yield ResultWarning(code="heavy_tails", message=message, model=model)


def cut_warnings(models: Mapping[str, RowEvidence], names: Sequence[str], options: Any) -> Iterator[ResultWarning]:
    asked = [(model, rule) for model in models for rule in options.operating_points]
    for gate in options.gates:
        if gate.operating_point:
            gated = (*gated_models(gate, names, "/gates"), gate.versus)
            asked += [(model, gate.operating_point) for model in models if model in gated]
    chosen = {(model, each.chosen.rule): each.chosen for model, each in models.items() if each.chosen}
    if asked or chosen:
        message = "An operating point is chosen and judged on the same rows, so it will do worse on new rows."
        yield ResultWarning(code="threshold_chosen_on_same_data", message=message)
    chosen |= {(model, cut.chosen.rule): cut.chosen for model, rule in asked if (cut := models[model].cut(rule))}
    for (model, _), each in chosen.items():
        yield from _threshold_warnings(model, each)


def _threshold_warnings(model: str, chosen: ChosenThreshold) -> Iterator[ResultWarning]:
    if not chosen.is_met:
        rule = words(str(chosen.rule))
        message = (
            f"No threshold meets {rule}, so the model flags nothing, and gates on confusion-matrix metrics cannot be "
            "decided."
        )
        yield ResultWarning(code="threshold_rule_not_met", message=message, model=model)
    if chosen.may_lie_beyond:
        message = (
            f"At {chosen.rule}, these rows allow too few errors to estimate the threshold. The true threshold may lie "
            "beyond all observed scores, and the operating point may be far worse than it looks."
        )
        yield ResultWarning(code="few_events", message=message, model=model)
    if chosen.lacks_background:
        message = (
            f"No threshold has {LEAST_BACKGROUND} effective negative rows above it, so {chosen.rule} may depend on a "
            "random gap in the negative rows' scores."
        )
        yield ResultWarning(code="few_events", message=message, model=model)
    if chosen.is_met and chosen.is_saturated:
        message = (
            f"At {chosen.rule}, logits on both sides of the threshold round to the probability {chosen.threshold:g}. "
            'For a threshold that separates them, send the request again with score_type: "score".'
        )
        yield ResultWarning(code="threshold_saturated", message=message, model=model)
