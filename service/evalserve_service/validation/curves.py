"""Validation and learning curves: one model, cross-validated at each point on the same splits."""

from dataclasses import dataclass
from typing import Any

from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.validation_results import (
    FoldMetric,
    LearningCurveResult,
    LearningPoint,
    ValidationCurveResult,
    ValidationPoint,
)
from evalserve_service.validation import warnings
from evalserve_service.validation.base_job import Done, ValidationJob, all_failed, first_failure, outcomes_of
from evalserve_service.validation.folds import Fold
from evalserve_service.validation.outcomes import FoldOutcome, Outcome, fit_problem
from evalserve_service.validation.search import best_position, merit, try_variants
from evalserve_service.validation.splits import count_of_share, share_of
from evalserve_service.validation.steps import Step
from evalserve_service.validation.summary import Summary, fold_outcome
from evalserve_service.work import Finished


@dataclass(frozen=True)
class _Point:
    train: FoldMetric
    test: FoldMetric
    error: Problem | None = None


class _CurveJob(ValidationJob):
    def run(self, step: Step) -> Outcome:
        plan, outcome, variants = self.plan, Outcome(), self.plan.variants
        for split, fold in self.folds(step):
            if plan.sizes:
                fold = Fold(self.data, share_of(self.data, split, plan.sizes[step.variants[0]]), split.test)
            for position, trial in try_variants(fold, plan.models[0], [variants[each] for each in step.variants]):
                variant = step.variants[position]
                if isinstance(trial, Exception):
                    where = f"in repeat {split.repeat}, fold {split.fold}"
                    outcome.failures.setdefault(variant, fit_problem(trial, where))
                else:
                    outcome.folds.append(fold_outcome(split, fold, trial, variant, only=plan.metric)[0])
        return outcome

    def measured(self, done: Done) -> tuple[list[_Point], dict[str, Any]]:
        """The points, and the other fields of the result."""
        plan, outcomes, points = self.plan, outcomes_of(done, "fit"), []
        folds = [fold for outcome in outcomes for fold in outcome.folds]
        by_variant: list[list[FoldOutcome]] = [[] for _ in plan.variants]
        for fold in folds:
            by_variant[fold.variant].append(fold)
        for variant, own in enumerate(by_variant):
            if problem := first_failure(outcomes, variant):
                unknown = FoldMetric(value=None, reason=problem.detail)
                points.append(_Point(unknown, unknown, problem))
            else:
                summary = Summary(self.data, own)
                points.append(_Point(summary.train(plan.metric), summary.test(plan.metric)))
        problems = [point.error for point in points if point.error]
        if len(problems) == len(points):
            raise all_failed(problems)
        head = self.result_head(done, model=plan.models[0].name)
        head["warnings"] += warnings.fit_warnings(plan, plan.models[0], folds)
        head["warnings"] += warnings.design_warnings(plan, len(plan.values), "values")
        return points, head


class ValidationCurveJob(_CurveJob):
    def conclude(self, done: Done) -> Finished:
        plan, (points, head) = self.plan, self.measured(done)
        tests = [point.test for point in points]
        best = simplest = best_position(plan.metric, [test.value for test in tests])
        if best is not None:
            # The one-standard-error rule (Breiman et al. 1984).
            sign = merit(plan.metric)
            enough = sign * (tests[best].value or 0) - (tests[best].std_error or 0)
            simplest = next(
                at for at, test in enumerate(tests) if test.value is not None and sign * test.value >= enough
            )
            head["warnings"] += warnings.edge_warnings(
                plan, plan.models[0], plan.param, plan.values, [plan.values[best]]
            )
        result = ValidationCurveResult(
            **head,
            param=plan.param,
            points=[
                ValidationPoint(value=value, **vars(point)) for value, point in zip(plan.values, points, strict=True)
            ],
            best_value=None if best is None else plan.values[best],
            simplest_within_one_se=None if simplest is None else plan.values[simplest],
        )
        return Finished(result)


class LearningCurveJob(_CurveJob):
    def conclude(self, done: Done) -> Finished:
        points, head = self.measured(done)
        sized = []
        for size, point in zip(self.plan.sizes, points, strict=True):
            rows = sum(count_of_share(size, split.n_train) for split in self.splits)
            sized.append(LearningPoint(size=size, n_train=round(rows / len(self.splits)), **vars(point)))
        return Finished(LearningCurveResult(**head, points=sized))
