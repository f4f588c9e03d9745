"""New questions on stored runs that change only what is asked: the run's gates, contrasts and the like stay."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from pydantic_core import from_json

from evalserve_service.evaluation.accept import accept_stored, combined, stored_runs
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.evaluation.requests import EvaluationRequest, TableEvaluationRequest
from evalserve_service.evaluation.run_schemas import RunBase
from evalserve_service.evaluation.work import Accepted
from evalserve_service.kinds import KINDS
from evalserve_service.questions.catalogue import Asked
from evalserve_service.questions.result import ResultBase
from evalserve_service.runs.datasets import Datasets
from evalserve_service.runs.store.datasets import Source
from evalserve_service.runs.store.new_runs import Submission
from evalserve_service.runs.store.runs import RunDocument, RunStore
from evalserve_service.runs.submissions import Named, Submissions
from evalserve_service.schemas.errors import pointer_to
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import Questions
from evalserve_service.schemas.parsing import checked
from evalserve_service.statistics.budget import OverBudget, budget
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.slices import slice_values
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


@dataclass(frozen=True)
class FollowUp:
    """A further question on a stored run, in the fields of a request."""

    threshold: Any
    model: str | None  # whose threshold is moved; by default each model's
    slices: Mapping[str, Any]  # new ones, from the run's dataset
    contrasts: Sequence[Any]
    gates: Sequence[Any]


class FollowUps:
    def __init__(self, limits: Limits, submissions: Submissions, runs: RunStore, datasets: Datasets) -> None:
        self._limits, self._submissions, self._datasets = limits, submissions, datasets
        self._runs, self._named = runs, Named(datasets, runs)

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

    def again(self, run: RunBase) -> RunDocument:
        """The same request, on the dataset as it is now."""
        asked, kind = run.request | {"name": run.name, "tags": run.tags}, KINDS[run.kind]
        # A run shows the features that were found, and to name them would vouch for a leak among them.
        if not from_json(self._runs.plan(run.id) or b"{}").get("are_features_named"):
            asked.pop("features", None)
        if kind is EVALUATION and run.provenance.dataset:
            on_table = checked(lambda: TableEvaluationRequest.model_validate(asked))
            return self._submissions.evaluate_dataset(run.provenance.dataset, on_table, Submission())
        return self._submissions.submit(kind, checked(lambda: kind.request.model_validate(asked)), Submission())

    def _accept(self, run: RunBase, question: FollowUp) -> Accepted:
        asked = {name: run.request[name] for name in _KEPT_OPTIONS if name in run.request}
        asked |= {"runs": [run.id], "name": f"A question on {run.name or 'a run'}"[:200]}
        # The new ones come first, so that a refusal points to them as the question numbers them.
        asked["gates"] = [*question.gates, *asked.get("gates", ())]
        asked["contrasts"] = [*question.contrasts, *asked.get("contrasts", ())]
        request = checked(lambda: EvaluationRequest.model_validate(asked | {"threshold": question.threshold}))
        threshold, request.threshold = request.threshold, None
        (stored,) = stored_runs(request, self._named, self._limits)
        inputs = (runs := combined(request, [replace(stored, name=None)], self._limits)).inputs
        for model in inputs.models:
            if threshold is not None and model.score_columns and question.model in (None, model.name):
                model.threshold = threshold
        for name, slicing in checked(lambda: TableEvaluationRequest(slices=question.slices)).slices.items():
            values = self._slice(run, name, slicing, inputs)
            inputs.slices[name] = Column(values[: inputs.n_rows], pointer := pointer_to("slices", name))
            if inputs.unscored:
                inputs.unscored.slices[name] = Column(values[inputs.n_rows :], pointer)
        return accept_stored(runs, self._limits)

    def _slice(self, run: RunBase, name: str, slicing: Any, inputs: Inputs) -> pl.Series:
        """Of the rows, and then of those without output. A dataset only grows at its end, so none has moved."""
        table, pointer = self._datasets.table(run.provenance.dataset or "")[0], pointer_to("slices", name)
        self._limits.check("max_rows", table.n_rows, "rows", pointer)
        column = table.read([slicing.column]).to_series()
        rows = pl.concat([each.rows for each in (inputs, inputs.unscored) if each and each.rows is not None])
        # Those past its end came from a joined dataset.
        column = column.gather(rows.set(rows >= (run.provenance.dataset_rows or table.n_rows), None))
        is_exact = name in run.request.get("exact_slices", ())
        return slice_values(column.to_frame(), slicing, None, pointer, self._limits, is_exact)
