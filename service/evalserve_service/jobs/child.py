"""Inside a child process: take orders from a pipe and carry them out."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import psutil
from polars.exceptions import PanicException

from evalserve_service import monitoring
from evalserve_service.errors import ServiceError
from evalserve_service.jobs import failures
from evalserve_service.jobs.orders import CountSteps, Finish, Order, Report, RunInput, RunSteps
from evalserve_service.kinds import KINDS, RunKind
from evalserve_service.schemas.base import Problem
from evalserve_service.store.packing import CODE_VERSION, pack_result, unpack_table
from evalserve_service.table import Table
from evalserve_service.work import Job, Plan, SteppedJob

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
    plan = kind.plan.model_validate_json(run.plan)
    return _Built(kind, plan, kind.job(plan, Table.of(unpack_table(run.table))))


def _problem(error: BaseException, run_id: str, memory_limit_mb: int) -> Problem:
    if isinstance(error, MemoryError):
        return failures.out_of_memory(memory_limit_mb)
    if not isinstance(error, ServiceError):
        monitoring.log_fault("fit_fault", error, run_id=run_id)
    return failures.from_exception(error)


def _run_steps(job: SteppedJob, order: RunSteps, run_id: str, memory_limit_mb: int) -> Iterator[tuple[int, bytes]]:
    deadline = time.monotonic() + _TIME_SLICE_SECONDS
    for step in order.steps:
        try:
            outcome = job.failed_step(step, order.crashed[step]) if step in order.crashed else job.run_step(step)
        except (Exception, PanicException) as error:
            outcome = job.failed_step(step, _problem(error, run_id, memory_limit_mb))
        yield step, outcome
        if time.monotonic() > deadline:
            return


def _carry_out(pipe: Connection, jobs: dict[str, _Built], run_id: str, memory_limit_mb: int, order: Order) -> Report:
    built = jobs.pop(run_id, None)
    if built is None:
        pipe.send(None)
        run: RunInput = pipe.recv()
        if run.code_version != CODE_VERSION:
            return Report(failure=failures.versions_differ(run.code_version, CODE_VERSION))
        built = _build(run)
        del run
    if isinstance(order, Finish):
        finished = built.job.finish(order.outcomes)
        return Report(result=pack_result(finished, built.kind.headline_of(finished.result, built.plan)))
    jobs[run_id] = built
    if len(jobs) > _JOBS_KEPT:
        del jobs[next(iter(jobs))]
    if isinstance(order, CountSteps):
        return Report(step_fits=list(built.job.step_fits))
    assert isinstance(built.job, SteppedJob)
    # Each outcome is sent as it comes, so that a crash loses none and the step that crashed is known.
    for step_and_outcome in _run_steps(built.job, order, run_id, memory_limit_mb):
        pipe.send(step_and_outcome)
    return Report()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def serve_orders(pipe: Connection) -> None:
    """For each order it sends None if it needs the run's input, then each (step, outcome), and last a `Report`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    monitoring.configure_logging()
    jobs: dict[str, _Built] = {}  # the least recently used first
    most_idle_bytes = psutil.Process().memory_info().rss + _MOST_IDLE_GROWTH_BYTES
    with suppress(EOFError, OSError):
        while True:
            if not pipe.poll(_KEEP_JOBS_SECONDS):
                jobs.clear()
                if psutil.Process().memory_info().rss > most_idle_bytes:
                    os._exit(0)  # the allocators would keep the memory; the worker starts a fresh child
            run_id, memory_limit_mb, order = pipe.recv()
            try:
                report = _carry_out(pipe, jobs, run_id, memory_limit_mb, order)
            except (Exception, PanicException) as error:
                report = Report(failure=_problem(error, run_id, memory_limit_mb))
            pipe.send(report)
            del order, report
