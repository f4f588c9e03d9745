"""New questions on stored runs that change only what is asked: the run's gates, contrasts and the like stay."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from evalserve_service.evaluation.accept import accept_stored, combined, stored_runs
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.run_schemas import RunBase
from evalserve_service.evaluation.work import Accepted
from evalserve_service.questions.catalogue import Asked
from evalserve_service.questions.result import ResultBase
from evalserve_service.runs.datasets import Datasets
from evalserve_service.runs.follow_up_form import FollowUp
from evalserve_service.runs.store.datasets import Source
from evalserve_service.runs.store.new_runs import Submission
from evalserve_service.runs.store.runs import RunDocument, RunStore
from evalserve_service.runs.submissions import Named, Submissions
from evalserve_service.schemas.errors import InvalidRequest, NotFound, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import DEFAULT_METRICS, Questions
from evalserve_service.schemas.parsing import checked
from evalserve_service.schemas.questions import Contrast
from evalserve_service.schemas.rows import Slicing
from evalserve_service.statistics.budget import OverBudget, budget
from evalserve_service.tables.columns import column_type
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.slices import slice_values
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.inputs import Column, Inputs

_KEPT_OPTIONS = (
    *Questions.model_fields,
    *Asked.model_fields,
    "confidence",
    "metrics",
    "curves",
    "auc_interval",
    "bootstrap",
    "seed",
)
_MOST_PLAIN_VALUES = 12
_SHORT_SPAN_DAYS = 31


def _slicing(column: pl.Series, question: FollowUp) -> Slicing:
    """Unless the question says otherwise, many numbers go by quartile, and times by day or by month."""
    edges, every, kind = question.edges or None, question.every, column_type(column.dtype)
    if kind == "date":
        days = column.cast(pl.Date).cast(pl.Int32).drop_nulls().to_numpy()
        is_short = not len(days) or days.max() - days.min() <= _SHORT_SPAN_DAYS
        return Slicing(column=column.name, every=every or ("day" if is_short else "month"))
    if kind == "number" and not edges and column.n_unique() > _MOST_PLAIN_VALUES:
        return Slicing(column=column.name, quantiles=4)
    return checked(lambda: Slicing(column=column.name, edges=edges if kind == "number" else None))


class FollowUps:
    def __init__(self, limits: Limits, submissions: Submissions, runs: RunStore, datasets: Datasets) -> None:
        self._limits, self._submissions, self._datasets = limits, submissions, datasets
        self._named = Named(datasets, runs)

    def answer(self, run: RunBase, question: FollowUp) -> tuple[ResultBase, dict[str, Any]] | None:
        """The result and the request as a run would show it, with nothing stored. None if it has to be queued."""
        accepted = self._accept(run, question)
        if not accepted.is_quick:
            return None
        charge(accepted.cost.n_bytes)
        with suppress(OverBudget), budget(*accepted.budget):
            return EVALUATION.job(accepted.plan, accepted.table).do_all().result, accepted.request
        return None

    def keep(self, run: RunBase, question: FollowUp) -> RunDocument:
        """The answer as a run of its own. It takes no tags, so that it stays out of the model's history."""
        origin = run.provenance
        source = Source(origin.dataset, origin.file_sha256, origin.data_name, origin.dataset_rows)
        return self._submissions.start(EVALUATION, self._accept(run, question), source, Submission())

    def compare(self, run_ids: Sequence[str], combine: str) -> RunDocument:
        """On the usual metrics. Stacked runs are tested against each other."""
        asked = {"runs": run_ids, "combine": combine, "name": f"Comparison of {len(run_ids)} runs"}
        request = checked(lambda: EvaluationRequest.model_validate(asked | {"metrics": [DEFAULT_METRICS]}))
        runs = combined(request, stored_runs(request, self._named, self._limits), self._limits)
        if combine == "stacked":
            task, first = TASKS[runs.target.task], runs.inputs.models[0]
            has_scores = first.score_columns or not runs.target.classes
            runs.request.contrasts = [
                Contrast(by="run", metric=task.main_metrics[0] if has_scores else task.default_metrics[0])
            ]
        return self._submissions.start(EVALUATION, accept_stored(runs, self._limits), Source(), Submission())

    def _accept(self, run: RunBase, question: FollowUp) -> Accepted:
        asked = {name: run.request[name] for name in _KEPT_OPTIONS if name in run.request}
        asked |= {"runs": [run.id], "name": f"A question on {run.name or 'a run'}"[:200]}
        asked["gates"] = [*asked.get("gates", ()), *question.gates_asked()]
        asked["contrasts"] = [*asked.get("contrasts", ()), *question.contrasts_asked()]
        request = checked(lambda: EvaluationRequest.model_validate(asked | {"threshold": question.threshold_asked()}))
        threshold, request.threshold = request.threshold, None
        (stored,) = stored_runs(request, self._named, self._limits)
        inputs = (runs := combined(request, [replace(stored, name=None)], self._limits)).inputs
        for model in inputs.models:
            if threshold is not None and model.score_columns and question.model in (None, model.name):
                model.threshold = threshold
        if question.slice and (question.slice not in inputs.slices or question.edges or question.every):
            values = self._slice(run, question, inputs)
            inputs.slices[question.slice_name] = Column(values[: inputs.n_rows], "/slice")
            if inputs.unscored:
                inputs.unscored.slices[question.slice_name] = Column(values[inputs.n_rows :], "/slice")
        return accept_stored(runs, self._limits)

    def _slice(self, run: RunBase, question: FollowUp, inputs: Inputs) -> pl.Series:
        """Of the rows, and then of those without output. A dataset only grows at its end, so none has moved."""
        try:
            table, _ = self._datasets.table(run.provenance.dataset or "")
        except NotFound:
            raise InvalidRequest("The run's dataset is not stored, so it gives no new slice.", "/slice") from None
        if question.slice not in table.columns:
            raise InvalidRequest(f"The dataset has no column {quoted(question.slice)}.", "/slice")
        self._limits.check("max_rows", table.n_rows, "rows", "/slice")
        column = table.read([str(question.slice)]).to_series()
        rows = pl.concat([each.rows for each in (inputs, inputs.unscored) if each and each.rows is not None])
        # Those past its end came from a joined dataset.
        column = column.gather(rows.set(rows >= (run.provenance.dataset_rows or table.n_rows), None))
        is_exact = question.slice_name in run.request.get("exact_slices", ())
        return slice_values(column.to_frame(), _slicing(column, question), None, "/slice", self._limits, is_exact)
