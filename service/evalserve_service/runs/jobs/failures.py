"""The problems that end a step or a run."""

import signal

from evalserve_service.runs.jobs.orders import Report
from evalserve_service.schemas.base import FieldError, Problem
from evalserve_service.schemas.errors import ServiceError


def timed_out(seconds: float) -> Problem:
    detail = f"The run was stopped after {seconds:g} s. Raise timeout_seconds, or ask for less work."
    problem = Problem.of(422, "timeout", detail)
    problem.errors = [FieldError(pointer="/timeout_seconds", detail=detail)]
    return problem


def out_of_memory(limit_mb: int) -> Problem:
    detail = (
        f"A fit needed more memory than the machine or the limit of {limit_mb:,} MB allows. "
        "Use a smaller model or less data, or raise EVALSERVE_MAX_FIT_MEMORY_MB."
    )
    return Problem.of(422, "out_of_memory", detail)


def crashed(exit_code: int | None) -> Problem:
    cause = signal.strsignal(-exit_code) if exit_code and exit_code < 0 else f"exit status {exit_code}"
    detail = (
        f"The process of a fit died ({cause}). If the system killed it for lack of memory, use a smaller model or "
        "lower EVALSERVE_CORES."
    )
    return Problem.of(500, "fit_crashed", detail)


def workers_lost(count: int) -> Problem:
    detail = (
        f"{count} workers in a row died or froze while they held this run (EVALSERVE_MAX_ATTEMPTS). "
        "See their logs; the run may need more memory than they have."
    )
    return Problem.of(500, "workers_lost", detail)


def versions_differ(worker: str, child: str) -> Problem:
    detail = f"The worker has {worker}, but the process of the fit has {child}. Install the same versions on both."
    return Problem.of(500, "versions_differ", detail)


def from_exception(error: BaseException) -> Problem:
    if isinstance(error, ServiceError):
        problem = Problem.of(422, error.code, error.detail)
        problem.errors = [] if error.pointer is None else [FieldError(pointer=error.pointer, detail=error.detail)]
        return problem
    return Problem.of(500, "internal_error", f"{type(error).__name__}: {str(error)[:1000]}")


def report_of(error: BaseException, problem: Problem) -> Report:
    return Report(outage=problem) if isinstance(error, ServiceError) and error.may_pass else Report(failure=problem)


def cluster_unusable(error: BaseException) -> Problem:
    detail = (
        f"The Dask cluster cannot run evalserve's work ({type(error).__name__}: {str(error)[:200]}). "
        "Install the same evalserve[dask] on the scheduler and on every worker."
    )
    return Problem.of(500, "cluster_unusable", detail)


def not_started(error: BaseException) -> Problem:
    detail = f"The worker could not start the run's work ({type(error).__name__}). See the worker's log for details."
    return Problem.of(500, "internal_error", detail)
