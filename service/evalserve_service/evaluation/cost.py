"""Estimates the cost of an evaluation."""

import polars as pl

from evalserve_service.evaluation.work import Cost, EvaluationPlan
from evalserve_service.evidence.selection import named_metrics
from evalserve_service.tasks.catalogue import TASKS

_NAMED_METRICS_PER_REPORT = 5
_PASSES_FOR_LUCK = 4
_PASSES_FOR_UNSCORED = 2
_BYTES_PER_ROW = 100  # of one report
_BYTES_PER_MATRIX_CELL = 100


def cost_of(plan: EvaluationPlan, frame: pl.DataFrame) -> Cost:
    options, layout, n = plan.options, plan.layout, frame.height
    n_models, n_classes = len(layout.models), len(layout.target.classes)
    per_model = n_classes + 2 if TASKS[layout.target.task].class_task else 1 + len(layout.models[0].scores) // 4
    per_model += len(named_metrics(options)) // _NAMED_METRICS_PER_REPORT
    reports = n_models * per_model * (2 if options.prevalence else 1)
    cuts = n_models * (len(options.operating_points) + sum(gate.operating_point is not None for gate in options.gates))
    cuts += _PASSES_FOR_LUCK * sum(model.threshold_rule is not None for model in layout.models)
    passes: float = reports * (1 + len(layout.slices)) + cuts
    subsets = passes + reports * sum(frame[column].n_unique() for column in layout.slices.values())
    # A contrast against all other rows is a pass over nearly all of them for each value.
    asked = [(each.by, each.reference is None) for each in options.contrasts]
    asked += [(each.slice.by, bool(each.contrast and not each.reference)) for each in options.gates if each.slice]
    for by, is_against_the_rest in asked:
        values = n_models * frame[layout.slices[by]].n_unique()
        passes += values * is_against_the_rest
        subsets += values * per_model
    if layout.unscored.n:
        passes += _PASSES_FOR_UNSCORED * per_model * n_models * len(options.gates)
    passes += (
        n_models * len(layout.asked) / 4 + 2 * n_models * bool(layout.asked) + 2 * reports * bool(layout.n_labelled)
    )
    subsets += n_models * len(layout.asked) ** 2 / 4
    once = (passes + n_models**2 / 4) * n * 3e-7 + subsets * 3e-3 + n_models**2 * per_model * 1e-3
    seconds = once + options.bootstrap * (passes * n * 2e-8 + subsets * 2e-5)
    if not options.bootstrap:
        seconds += layout.gate_resamples * (n_models * len(options.gates) * n * 2e-8 + subsets * 2e-5)
    return Cost(seconds, reports * n * _BYTES_PER_ROW + n_models * n_classes**2 * _BYTES_PER_MATRIX_CELL)
