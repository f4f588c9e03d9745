"""Inside a child process: take orders from its channel and carry them out."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import psutil
from polars.exceptions import PanicException

from evalserve_service.evaluation.kind import RunKind
from evalserve_service.evaluation.work import Job, Plan, SteppedJob, on_inner_fit
from evalserve_service.kinds import KINDS
from evalserve_service.runs import monitoring
from evalserve_service.runs.jobs import failures
from evalserve_service.runs.jobs.orders import CountSteps, Finish, Order, Report, RunInput, RunSteps
from evalserve_service.runs.parts.job import EvaluationInParts
from evalserve_service.runs.parts.passes import JobInPasses
from evalserve_service.runs.processes.channel import Channel
from evalserve_service.runs.store.packed_tables import unpack_table
from evalserve_service.runs.store.packing import CODE_VERSION, pack_result
from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.errors import ServiceError
from evalserve_service.tables.table import Table

_TIME_SLICE_SECONDS = 0.2
_JOBS_KEPT = 4
_KEEP_JOBS_SECONDS = 5
_MOST_IDLE_GROWTH_BYTES = 400 * 2**20


@dataclass(frozen=True)
class _Built:
    kind: RunKind
    plan: Plan
    job: Job


def _build(run: RunInput) -> _Built:
    kind = KINDS[run.kind]
    if run.workspace:
        return _Built(kind, Plan.model_validate_json(run.plan), EvaluationInParts(run.plan, run.table, run.workspace))
    plan = kind.plan.model_validate_json(run.plan)
    return _Built(kind, plan, kind.job(plan, Table.of(unpack_table(run.table))))


def _problem(error: BaseException, run_id: str, memory_limit_mb: int) -> Problem:
    if isinstance(error, MemoryError):
        return failures.out_of_memory(memory_limit_mb)
    if not isinstance(error, ServiceError):
        monitoring.log_fault("fit_fault", error, run_id=run_id)
    return failures.from_exception(error)


def _outcome(job: Job, step: int, order: RunSteps, run_id: str, memory_limit_mb: int) -> bytes:
    if isinstance(job, JobInPasses):
        job.run_step(step)
        return b""
    assert isinstance(job, SteppedJob)
    try:
        return job.failed_step(step, order.crashed[step]) if step in order.crashed else job.run_step(step)
    except (Exception, PanicException) as error:
        return job.failed_step(step, _problem(error, run_id, memory_limit_mb))


def _run_steps(job: Job, order: RunSteps, run_id: str, memory_limit_mb: int) -> Iterator[tuple[int, bytes]]:
    deadline = time.monotonic() + _TIME_SLICE_SECONDS
    for step in order.steps:
        yield step, _outcome(job, step, order, run_id, memory_limit_mb)
        if time.monotonic() > deadline:
            return


def _ask(channel: Channel, wanted: str) -> Any:
    channel.send(wanted)
    return channel.receive()


class _FitCounter:
    """Tells the worker now and then how many fits are done."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._done, self._told_at = channel, 0, time.monotonic()

    def __call__(self) -> None:
        self._done += 1
        if time.monotonic() - self._told_at > _TIME_SLICE_SECONDS:
            self._channel.send(self._done)
            self._told_at = time.monotonic()


def _carry_out(channel: Channel, jobs: dict[str, _Built], run_id: str, memory_limit_mb: int, order: Order) -> Report:
    built = jobs.pop(run_id, None)
    if built is None:
        run: RunInput = _ask(channel, "input")
        if run.code_version != CODE_VERSION:
            return Report(failure=failures.versions_differ(run.code_version, CODE_VERSION))
        if not run.plan:
            return Report(needs_input=True)
        built = _build(run)
        del run
    if isinstance(order, Finish):
        batches = iter(lambda: _ask(channel, "outcomes"), [])
        finished = built.job.finish(chain.from_iterable(batches))
        return Report(result=pack_result(finished, built.kind.headline_of(finished.result, built.plan)))
    jobs[run_id] = built
    if len(jobs) > _JOBS_KEPT:
        del jobs[next(iter(jobs))]
    if isinstance(order, CountSteps) and isinstance(built.job, JobInPasses):
        return Report(next_pass=built.job.next_pass())
    if isinstance(order, CountSteps):
        return Report(step_fits=list(built.job.step_fits))
    on_inner_fit.set(_FitCounter(channel))
    # Each outcome is sent as it comes, so that a crash loses none and the step that crashed is known.
    for step_and_outcome in _run_steps(built.job, order, run_id, memory_limit_mb):
        channel.send(step_and_outcome)
    return Report()


def serve_orders(channel: Channel) -> None:
    """For an order it may ask for the run's "input" or "outcomes", and send counts of fits and each (step, outcome).

    Last it sends a `Report`.
    """
    monitoring.configure_logging()
    jobs: dict[str, _Built] = {}  # the least recently used first
    most_idle_bytes = psutil.Process().memory_info().rss + _MOST_IDLE_GROWTH_BYTES
    while True:
        if not channel.poll(_KEEP_JOBS_SECONDS):
            jobs.clear()
            if psutil.Process().memory_info().rss > most_idle_bytes:
                return  # the allocators would keep the memory; the worker starts a fresh child
        run_id, memory_limit_mb, order = channel.receive()
        try:
            report = _carry_out(channel, jobs, run_id, memory_limit_mb, order)
        except (Exception, PanicException) as error:
            report = failures.report_of(error, _problem(error, run_id, memory_limit_mb))
        on_inner_fit.set(lambda: None)
        channel.send(report)
        del order, report
