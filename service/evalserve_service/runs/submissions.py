"""From a request to a stored run: checked, and then computed at once or queued for a worker."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from pydantic_core import to_json

from evalserve_service.evaluation.accept import accept_table, thresholds_named
from evalserve_service.evaluation.kind import EVALUATION, RunKind
from evalserve_service.evaluation.provenance import table_sha256
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.evaluation.roles import check_roles, named_columns
from evalserve_service.evaluation.work import Accepted, StoredRun, UsedThreshold
from evalserve_service.runs.datasets import Datasets
from evalserve_service.runs.parts.accept import accept_in_parts
from evalserve_service.runs.processes.overflow import Overflow
from evalserve_service.runs.quick_runs import beside, computed, helpers
from evalserve_service.runs.store.datasets import Source
from evalserve_service.runs.store.new_runs import NewRun, NewRuns, Submission
from evalserve_service.runs.store.packed_tables import pack_table
from evalserve_service.runs.store.runs import RunDocument, RunStore
from evalserve_service.runs.uploads import Upload
from evalserve_service.schemas.base import RunRequest
from evalserve_service.schemas.errors import Conflict, InvalidRequest, NotFound
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.rows import Join
from evalserve_service.statistics.budget import OverBudget
from evalserve_service.tables.large_requests import try_to_charge
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import named_task

# Up to this, most of a run's time is the interpreter's, and its table is quick to send to a child.
_BRIEF_SECONDS, _BRIEF_BYTES = 0.2, 2**22


@contextmanager
def _refusing_at(pointer: str) -> Iterator[None]:
    try:
        yield
    except (NotFound, Conflict) as error:
        raise InvalidRequest(error.detail, pointer) from None


class Named:
    """The stored things that one request names. It remembers where the request's data came from."""

    def __init__(self, datasets: Datasets, runs: RunStore) -> None:
        self._datasets, self._runs, self.source = datasets, runs, Source()

    def dataset(self, dataset_id: str, pointer: str) -> Table:
        with _refusing_at(pointer):
            table, self.source = self._datasets.table(dataset_id)
        return table

    def joined(self, join: Join) -> Table:
        return Named(self._datasets, self._runs).dataset(join.dataset, "/join/dataset")

    def run(self, run_id: str, pointer: str) -> StoredRun:
        with _refusing_at(pointer):
            return self._runs.with_predictions(run_id)

    def thresholds(self, run_id: str, pointer: str) -> dict[str, UsedThreshold]:
        with _refusing_at(pointer):
            return self._runs.thresholds(run_id)


class Submissions:
    def __init__(
        self, limits: Limits, new_runs: NewRuns, runs: RunStore, datasets: Datasets, overflow: Overflow
    ) -> None:
        self._limits, self._new_runs, self._runs, self._datasets = limits, new_runs, runs, datasets
        self._overflow = overflow

    def submit(self, kind: RunKind, request: RunRequest, submission: Submission) -> RunDocument:
        named = Named(self._datasets, self._runs)
        accepted = kind.accept(request, named, self._limits)
        return self.start(kind, accepted, named.source, submission)

    def evaluate_dataset(self, dataset_id: str, request: TableEvaluationRequest, submission: Submission) -> RunDocument:
        table, source = self._datasets.table(dataset_id)
        check_roles(request)
        table = table if request.join else table.narrowed(request.where)
        thresholds = thresholds_named(request, Named(self._datasets, self._runs))
        if large := accept_in_parts(request, table, self._limits, thresholds):
            # Nothing has read the rows yet, so what says which they are stands for them.
            which = to_json([dataset_id, large.plan.n_rows, large.plan.columns]) + large.listing
            run = NewRun(EVALUATION.name, large, source, hashlib.sha256(which).hexdigest(), submission)
            return self._new_runs.enqueue(run, large.listing)
        return self.start(EVALUATION, self._accept_columns(request, table), source, submission)

    def evaluate_file(self, upload: Upload, request: TableEvaluationRequest, submission: Submission) -> RunDocument:
        check_roles(request)
        file_sha256 = helpers.submit(upload.sha256)
        accepted = self._accept_columns(
            request, Table.of(upload.read(named_columns(request), self._limits, named_task(request).watches))
        )
        source = Source(file_sha256=file_sha256.result(), name=upload.name)
        return self.start(EVALUATION, accepted, source, submission)

    def _accept_columns(self, request: TableEvaluationRequest, table: Table) -> Accepted:
        return accept_table(request, table, Named(self._datasets, self._runs), self._limits)

    def start(self, kind: RunKind, accepted: Accepted, source: Source, submission: Submission) -> RunDocument:
        frame, cost = accepted.table.read(), accepted.cost
        if accepted.is_quick and try_to_charge(cost.n_bytes):
            compute = partial(computed, kind.name, accepted.plan, frame, accepted.budget)
            with self._overflow.request(), suppress(OverBudget):
                is_brief = cost.seconds <= _BRIEF_SECONDS and cost.n_bytes <= _BRIEF_BYTES
                packed, sha256 = self._overflow.call(compute) if is_brief else compute()
                return self._new_runs.add_finished(NewRun(kind.name, accepted, source, sha256, submission), packed)
        digest, packed_input = beside(table_sha256, frame), pack_table(frame)
        return self._new_runs.enqueue(NewRun(kind.name, accepted, source, digest(), submission), packed_input)
