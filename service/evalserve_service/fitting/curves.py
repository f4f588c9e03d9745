"""Validation and learning curves: one model, cross-validated at each point on the same splits."""

from typing import Any

from evalserve_service.evaluation.work import Accepted, Finished, Storage
from evalserve_service.evidence.warnings import tail_warnings
from evalserve_service.fitting import warnings
from evalserve_service.fitting.accept import Draft
from evalserve_service.fitting.accept_columns import checked_columns
from evalserve_service.fitting.base_job import Done, FitJob, all_failed, first_failure, folds_of, outcomes_of
from evalserve_service.fitting.complexity import order_warnings, simplest_first
from evalserve_service.fitting.evidence import as_fold_metrics, on_test_rows, on_training_rows, out_of_fold_rows
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.outcomes import FoldOutcome, Outcome, fit_problem
from evalserve_service.fitting.plan import FitPlan, KindPlan, SweepPlan
from evalserve_service.fitting.requests import LearningCurveRequest, ValidationCurveRequest
from evalserve_service.fitting.results import (
    CurvePoint,
    FoldMetric,
    LearningCurveResult,
    LearningPoint,
    ValidationCurveResult,
    ValidationPoint,
)
from evalserve_service.fitting.scoring import fold_outcome
from evalserve_service.fitting.search import best_position, try_variants
from evalserve_service.fitting.splits import Split, count_of_share, share_of
from evalserve_service.fitting.steps import Step
from evalserve_service.models.parameters import Params
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.results import ResultWarning


class LearningCurvePlan(FitPlan):
    sizes: list[float] = []

    @property
    def variants(self) -> list[Params]:
        return [{}] * len(self.sizes)

    @property
    def training_shares(self) -> list[float]:
        return self.sizes


def accept_validation_curve(request: ValidationCurveRequest, storage: Storage, limits: Limits) -> Accepted:
    specs = {"/model": request.model}
    draft = Draft(SweepPlan, request, specs, checked_columns(request, specs, storage, limits), limits)
    draft.plan.param, draft.plan.values = draft.checks[0].varied(request.param, request.values, "/param", "/values")
    return draft.accepted_curve(draft.splits())


def accept_learning_curve(request: LearningCurveRequest, storage: Storage, limits: Limits) -> Accepted:
    specs = {"/model": request.model}
    draft = Draft(LearningCurvePlan, request, specs, checked_columns(request, specs, storage, limits), limits)
    draft.plan.sizes = request.sizes
    return draft.accepted_curve(draft.splits())


class _CurveJob(FitJob[KindPlan]):
    def fold_at(self, step: Step, split: Split, fold: Fold) -> Fold:
        return fold

    def run(self, step: Step) -> Outcome:
        (model,), outcome, variants = self.plan.models, Outcome(), self.plan.variants
        selection = self.plan.selection(model)
        for split, whole in self.folds(step):
            fold = self.fold_at(step, split, whole)
            for position, trial in try_variants(fold, model, [variants[each] for each in step.variants]):
                variant = step.variants[position]
                if isinstance(trial, Exception):
                    where = f"in repeat {split.repeat}, fold {split.fold}"
                    outcome.failures.setdefault(variant, fit_problem(trial, where))
                else:
                    outcome.folds.append(fold_outcome(split, fold, trial, selection, variant))
        return outcome

    def _point(self, folds: list[FoldOutcome]) -> tuple[CurvePoint, list[ResultWarning]]:
        plan, (model,) = self.plan, self.plan.models
        rows = out_of_fold_rows(self.data, model, folds)
        test = as_fold_metrics(on_test_rows(self.data, model, folds, rows).metrics(), plan)
        train = as_fold_metrics(on_training_rows(self.data, model, folds).metrics(), plan)
        point = CurvePoint(train=train[plan.metric], test=test[plan.metric], metrics=test, train_metrics=train)
        return point, list(tail_warnings(model.name, rows, {})) if rows else []

    def points(self, done: Done, compared: int) -> tuple[list[CurvePoint], dict[str, Any]]:
        """The points, and the other fields of the result. A best one is picked from as many as are `compared`."""
        plan, outcomes, points = self.plan, outcomes_of(done, "fit"), []
        tails: list[ResultWarning] = []
        by_variant: list[list[FoldOutcome]] = [[] for _ in plan.variants]
        for fold in (folds := folds_of(outcomes)):
            by_variant[fold.variant].append(fold)
        for variant, own in enumerate(by_variant):
            if problem := first_failure(outcomes, variant):
                unknown = FoldMetric(value=None, reason=problem.detail)
                points.append(CurvePoint(train=unknown, test=unknown, error=problem))
            else:
                point, own_tails = self._point(own)
                points.append(point)
                tails = tails or own_tails
        problems = [point.error for point in points if point.error]
        if len(problems) == len(points):
            raise all_failed(problems)
        head = self.result_head(done, model=plan.models[0].name)
        head["warnings"] += warnings.fit_warnings(plan, plan.models[0], folds)
        head["warnings"] += warnings.design_warnings(plan, compared, "values")
        head["warnings"] += tails
        return points, head


class ValidationCurveJob(_CurveJob[SweepPlan]):
    def conclude(self, done: Done) -> Finished:
        plan, (points, head) = self.plan, self.points(done, len(self.plan.values))
        tests, metric = [point.test for point in points], plan.task.metric(plan.metric)
        best = simplest = best_position(metric, [test.value for test in tests])
        if best is not None:
            # The one-standard-error rule (Breiman et al. 1984).
            enough = metric.sign * (tests[best].value or 0) - (tests[best].std_error or 0)
            simplest = next(
                at
                for at in simplest_first(plan)
                if (value := tests[at].value) is not None and metric.sign * value >= enough
            )
            head["warnings"] += warnings.edge_warnings(
                plan, plan.models[0], plan.param, plan.values, [plan.values[best]]
            )
        head["warnings"] += order_warnings(plan, [point.train for point in points])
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


class LearningCurveJob(_CurveJob[LearningCurvePlan]):
    def fold_at(self, step: Step, split: Split, fold: Fold) -> Fold:
        return Fold(self.data, share_of(self.data, split, self.plan.sizes[step.variants[0]]), split.test)

    def conclude(self, done: Done) -> Finished:
        points, head = self.points(done, compared=0)
        sized, counts = [], [split.n_train for split in self.splits]
        for size, point in zip(self.plan.sizes, points, strict=True):
            rows = sum(count_of_share(size, count) for count in counts)
            sized.append(LearningPoint(size=size, n_train=round(rows / len(counts)), **vars(point)))
        return Finished(LearningCurveResult(**head, points=sized))
