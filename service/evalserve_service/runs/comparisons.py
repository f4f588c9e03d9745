"""Stored runs side by side, under names that tell them apart."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from evalserve_service.evaluation.accept import accept_stored, combined, stored_runs
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.work import Accepted
from evalserve_service.report.statements import output_columns
from evalserve_service.runs.store.datasets import Source
from evalserve_service.runs.store.new_runs import Submission
from evalserve_service.runs.store.runs import RunDocument
from evalserve_service.runs.submissions import Named, Submissions
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import DEFAULT_METRICS
from evalserve_service.schemas.parsing import checked
from evalserve_service.schemas.questions import Contrast
from evalserve_service.schemas.wording import in_a_row, moment
from evalserve_service.tasks.catalogue import TASKS

_LONGEST_PART = 50


def run_labels(runs: Sequence[Any]) -> list[str]:
    """Each run's name, with as much of its columns and its date as it takes to tell it from the others."""
    labels = [(run.name or run.provenance.data_name or "Run")[:_LONGEST_PART] for run in runs]
    columns = [output_columns(run.request)[:_LONGEST_PART] for run in runs]
    days, times = [run.as_of.date().isoformat() for run in runs], [moment(run.as_of) for run in runs]
    for parts in (columns, days if len(set(days)) == len(set(times)) else times):
        if len(set(labels)) < len(labels) and len(set(parts)) > 1:
            labels = [f"{label} · {part}" if part else label for label, part in zip(labels, parts, strict=True)]
    counts = Counter(labels)
    return [f"{label} · {place}" if counts[label] > 1 else label for place, label in enumerate(labels, 1)]


class Comparisons:
    def __init__(self, limits: Limits, submissions: Submissions, named: Named) -> None:
        self._limits, self._submissions, self._named = limits, submissions, named

    def accept(self, run_ids: Sequence[str], combine: str) -> Accepted:
        """Refuses runs that cannot be compared in this way. Stacked runs are tested against each other."""
        request = checked(lambda: EvaluationRequest(runs=run_ids, combine=combine, on_missing="drop"))
        stored = stored_runs(request, self._named, self._limits)
        labels = run_labels(stored)
        named = dict.fromkeys(name for run in stored for name in run.request.get("metrics") or [DEFAULT_METRICS])
        request.name, request.metrics = f"Comparison of {in_a_row(labels)}"[:200], list(named)
        runs = combined(request, stored, self._limits)
        for inputs in filter(None, (runs.inputs, runs.inputs.unscored)):
            if combine == "stacked":
                ids = inputs.slices["run"]
                ids.values = ids.values.cast(pl.String).replace_strict(run_ids, labels, return_dtype=pl.Enum(labels))
                continue
            held = [(label, run.predictions.layout.models) for label, run in zip(labels, stored, strict=True)]
            names = (f"{label}: {each.name}" if own[1:] else label for label, own in held for each in own)
            for model, name in zip(inputs.models, names, strict=True):
                model.name = name
        if combine == "stacked":
            task = TASKS[runs.target.task]
            has_scores = runs.inputs.models[0].score_columns or not runs.target.classes
            metric = task.main_metrics[0] if has_scores else task.default_metrics[0]
            runs.request.contrasts = [Contrast(by="run", metric=metric)]
        return accept_stored(runs, self._limits)

    def start(self, run_ids: Sequence[str], combine: str) -> RunDocument:
        return self._submissions.start(EVALUATION, self.accept(run_ids, combine), Source(), Submission())
