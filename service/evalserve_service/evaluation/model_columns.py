"""How each model's output is to be read: its name, the kind of its scores, and its threshold."""

from collections import Counter

from evalserve_service.evaluation.run_thresholds import UNNAMED, RunThresholds, check_units, used_threshold
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout, ModelColumns, prediction_column, score_column
from evalserve_service.schemas.questions import OperatingRule, RunThreshold
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.inputs import Inputs, Labels, ModelInput
from evalserve_service.tasks.scores import lack_of_a_cut


def add_models(layout: Layout, inputs: Inputs, options: EvaluationOptions, thresholds: RunThresholds) -> None:
    for number, model in enumerate(inputs.models, 1):
        model.name = model.name or (UNNAMED if len(inputs.models) == 1 else f"{UNNAMED}_{number}")
    for name, count in Counter(model.name for model in inputs.models).items():
        if count > 1:
            raise InvalidRequest(f"{count} models are named {quoted(name)}. Give each its own name.", "/models")
    for model in inputs.models:
        layout.models.append(_columns_of(model, inputs.labels, layout, options, thresholds))


def _columns_of(
    model: ModelInput, labels: Labels, layout: Layout, options: EvaluationOptions, thresholds: RunThresholds
) -> ModelColumns:
    task, number, used = TASKS[layout.target.task], len(layout.models), None
    own = ModelColumns(name=str(model.name), is_out_of_fold=model.is_out_of_fold, variance_factor=model.variance_factor)
    own.proxy = f"model_{number}_proxy" if model.proxy else None
    own.predictions = prediction_column(number) if model.predictions else None
    pointer = "/threshold" if model.threshold is None else f"{model.pointer}/threshold"
    if task.cuts_scores and model.score_columns:
        model.threshold = options.threshold if model.threshold is None else model.threshold
    elif model.threshold is not None:
        raise InvalidRequest("A threshold needs scores, and a binary or multilabel task.", pointer)
    if isinstance(model.threshold, RunThreshold):
        model.threshold = (used := used_threshold(model.threshold, own.name, thresholds, pointer)).threshold
    if isinstance(model.threshold, OperatingRule):
        own.threshold_rule = model.threshold
    else:
        own.threshold = model.threshold
    if model.score_columns:
        _read_scores(own, model, labels, layout, options)
    if used:
        check_units(used, own.score_type, own.direction, layout.target, pointer)
    if own.threshold_rule and not task.has_threshold:
        raise InvalidRequest("A rule for the threshold needs a binary task. Give the threshold as a number.", pointer)
    if own.score_type == "probability" and (own.threshold or 0) >= 2:
        raise InvalidRequest(
            f"The scores of {quoted(own.name)} are probabilities, so none reaches {own.threshold:g}. Give a threshold "
            'from 0 to 1 or, if the scores are not probabilities, set score_type: "score".',
            pointer,
        )
    if own.score_type == "logit" and own.threshold is not None and not 0 < own.threshold < 1:
        raise InvalidRequest(
            f"With logits, the threshold must be a probability above 0 and below 1, not {own.threshold:g}. To apply "
            'the threshold to the raw scores, set score_type: "score".',
            pointer,
        )
    own.has_unmet_rule, own.doubt = model.has_unmet_rule and model.threshold is None, model.doubt
    return own


def _read_scores(
    own: ModelColumns, model: ModelInput, labels: Labels, layout: Layout, options: EvaluationOptions
) -> None:
    task = TASKS[layout.target.task]
    found = task.scores(model, labels, layout.target, options)
    own.places, own.score_type, own.lacks = found.places, found.score_type, found.lacks
    own.direction = model.direction or "higher"
    count = len(task.score_names(layout.target)) if found.places else 0
    own.scores = [score_column(len(layout.models), place) for place in range(count)]
    own.lacks_a_column = model.lacks_a_column or len(found.places) < len(model.class_scores)
    if task.cuts_scores and own.score_type == "score" and model.threshold is None and not model.predictions:
        own.lacks |= lack_of_a_cut(task.encode_scores([model.score_columns[place] for place in found.places]))
