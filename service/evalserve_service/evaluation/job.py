"""From a checked plan and its table to the result, at once or as a queued job."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from evalserve_service.errors import ServiceError
from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.result import build_result
from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.results import EvaluationResult
from evalserve_service.work import Accepted, Finished

_HEAVY_SECONDS = 10


def is_heavy(accepted: Accepted) -> bool:
    """Whether the evaluation is worth queueing. The costs are rough seconds on one core."""
    plan, n = Plan.model_validate(accepted.plan), accepted.table.height
    options, n_models, n_classes = plan.options, len(plan.models), len(plan.target.classes)
    reports = n_models * (2 * n_classes if n_classes > 2 else 1) * (2 if options.prevalence else 1)
    cuts = n_models * (len(options.operating_points) + sum(gate.operating_point is not None for gate in options.gates))
    passes = reports * (1 + len(plan.slices)) + cuts
    parts = passes + reports * sum(accepted.table[column].n_unique() for column in plan.slices.values())
    once = (passes + n_models**2 / 4) * n * 3e-7 + parts * 3e-3
    return once + options.bootstrap * (passes * n * 2e-8 + parts * 2e-5) > _HEAVY_SECONDS


def evaluate(accepted: Accepted) -> Finished:
    job = EvaluationJob(accepted.plan, accepted.table)
    return job.finished(build_result(job.plan, job.table))


class EvaluationJob:
    """A heavy evaluation is one step, so that it runs in a child that can be stopped."""

    step_fits: Sequence[int] = (1,)

    def __init__(self, plan: dict[str, Any], table: pl.DataFrame) -> None:
        self.plan, self.table = Plan.model_validate(plan), table

    def run_step(self, step: int) -> bytes:
        return b"R" + build_result(self.plan, self.table).model_dump_json().encode()

    def failed_step(self, step: int, problem: Problem) -> bytes:
        return b"P" + problem.model_dump_json().encode()

    def finish(self, outcomes: Sequence[bytes]) -> Finished:
        (outcome,) = outcomes
        if outcome.startswith(b"P"):
            problem = Problem.model_validate_json(outcome[1:])
            raise ServiceError(problem.detail, code=problem.code)
        return self.finished(EvaluationResult.model_validate_json(outcome[1:]))

    def finished(self, result: EvaluationResult) -> Finished:
        return Finished(result, self.table if self.plan.options.store_predictions else None)
