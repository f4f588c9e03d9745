"""Each model's evidence from a table of predictions."""

from dataclasses import replace

import polars as pl

from evalserve_service.evidence.evidence import Inference
from evalserve_service.evidence.proxies import ProxyEvidence
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import select
from evalserve_service.evidence.thresholds import ChosenThreshold
from evalserve_service.evidence.views import output_of, truth_of
from evalserve_service.schemas.predictions import IS_LABELLED, PROXY, Layout
from evalserve_service.statistics.operating import Rule
from evalserve_service.statistics.rows import Options, Truth
from evalserve_service.statistics.scope import WHOLE, Scope
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.classes.predictions import BinaryPredictions


def _proxy_truth(layout: Layout, frame: pl.DataFrame) -> Truth:
    return truth_of(layout, frame.drop(IS_LABELLED).with_columns(label=PROXY if PROXY in frame else "label"))


def row_evidence(
    layout: Layout, frame: pl.DataFrame, inference: Inference, also: tuple[str, ...] = (), scope: Scope = WHOLE
) -> dict[str, RowEvidence]:
    """For each model of a table of predictions. `also` names metrics to compute besides those of the request."""
    task, truth, options, found = TASKS[layout.target.task], truth_of(layout, frame, scope), inference.options, {}
    inference = replace(inference, gate_resamples=layout.gate_resamples, tested_share=layout.tested_share)
    has_rule = any(model.threshold_rule for model in layout.models)
    keep_order = bool(
        inference.resamples or layout.gate_resamples or options.prevalence or has_rule or len(layout.models) > 1
    )
    how = Options(options.max_fpr, options.auc_interval == "wald", keep_order, layout.target.options)
    for model in layout.models:
        output, chosen = output_of(model, frame), None
        predictions = task.predictions(truth, output, how)
        if model.threshold_rule:
            assert isinstance(predictions, BinaryPredictions)
            chosen = ChosenThreshold(predictions, Rule(**dict(model.threshold_rule)), options)
            predictions = predictions.called_as(chosen.applied_to(output))
        selection = select(task, options, model.score_type, also, model.lacks)
        own = replace(inference, variance_factor=model.variance_factor)
        has_unmet_rule = not chosen.is_met if chosen else model.has_unmet_rule
        found[model.name] = RowEvidence(predictions, selection, own, chosen, has_unmet_rule)
        if layout.n_labelled and not chosen:
            cheap = replace(output, scores=frame[model.proxy].to_numpy()) if model.proxy else output
            on_all = task.predictions(_proxy_truth(layout, frame), cheap, how)
            found[model.name] = ProxyEvidence(predictions, on_all, selection, own)
    return found
