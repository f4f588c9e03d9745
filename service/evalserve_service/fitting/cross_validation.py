"""A cross-validation: its plan, its checks and its steps."""

from functools import cached_property

import numpy as np

from evalserve_service.evaluation.roles import column_names
from evalserve_service.evaluation.run_thresholds import load_thresholds
from evalserve_service.evaluation.work import Accepted, Finished, Storage
from evalserve_service.evidence.selection import Selection
from evalserve_service.fitting import insight
from evalserve_service.fitting.accept import Draft
from evalserve_service.fitting.accept_columns import checked_columns
from evalserve_service.fitting.base_job import Done, FitJob
from evalserve_service.fitting.conclusion import cross_validation_result
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.mean_curves import MeanCurves
from evalserve_service.fitting.outcomes import FoldOutcome, Outcome, fit_problem
from evalserve_service.fitting.plan import FitPlan, ModelPlan
from evalserve_service.fitting.requests import CrossValidationRequest
from evalserve_service.fitting.scoring import fold_outcome
from evalserve_service.fitting.search import try_variants, tuned
from evalserve_service.fitting.splits import Split
from evalserve_service.fitting.steps import Step, fit_steps
from evalserve_service.fitting.trials import Trial, try_one
from evalserve_service.questions.catalogue import asked_columns
from evalserve_service.schemas.errors import InvalidRequest, pointer_to
from evalserve_service.schemas.limits import Limits


class CrossValidationPlan(FitPlan):
    importance: bool = False

    @property
    def keeps_predictions(self) -> bool:
        return True


def accept(request: CrossValidationRequest, storage: Storage, limits: Limits) -> Accepted:
    limits.check("max_models", len(request.models), "models", "/models")
    specs = {pointer_to("models", position): spec for position, spec in enumerate(request.models)}
    columns = checked_columns(
        request,
        specs,
        storage,
        limits,
        request.slices,
        column_names(request.row_ids),
        request.exact_slices,
        asked_columns(request),
    )
    thresholds = load_thresholds([("/threshold", request.threshold)], storage)
    draft = Draft(CrossValidationPlan, request, specs, columns, limits, thresholds)
    if request.threshold is not None and not draft.plan.task.has_threshold:
        raise InvalidRequest("threshold needs scores and a binary task.", "/threshold")
    draft.check_fits(draft.splits())
    draft.plan.importance = request.importance
    if request.importance and draft.plan.has_tiny_folds:
        raise InvalidRequest(
            "Permutation importance needs test folds with several rows and classes. Use a k-fold scheme.",
            "/importance",
        )
    draft.check_questions()
    return draft.accepted(models=[check.shown() for check in draft.checks])


def _is_white_box(model: ModelPlan) -> bool:
    kernels = model.grid.get("kernel", [model.params.get("kernel", "linear")])
    return model.entry.explained_by is not None and "linear" in kernels


class CrossValidationJob(FitJob[CrossValidationPlan]):
    def make_steps(self) -> list[Step]:
        explained = [Step("explain", number) for number, model in enumerate(self.plan.models) if _is_white_box(model)]
        return [Step("inspect"), Step("baseline"), *explained, *fit_steps(self.plan, self.plan.importance)]

    @cached_property
    def _curves(self) -> MeanCurves:
        return MeanCurves(self.plan)

    @cached_property
    def _selections(self) -> dict[str, Selection]:
        return {model.name: self.plan.selection(model) for model in self.plan.models}

    def run(self, step: Step) -> Outcome:
        model, outcome, where = self.plan.models[step.model], Outcome(), "on all rows"
        try:
            if step.kind == "baseline":
                outcome.folds = self._baseline()
            if step.kind == "explain":
                outcome.explanation = insight.explain(self.data, model)
            for split, fold in self.folds(step):
                where = f"in repeat {split.repeat}, fold {split.fold}"
                ((_, trial),) = try_variants(fold := self._fold_for(model, fold), model, [{}])
                if isinstance(trial, Exception):
                    raise trial
                outcome.folds.append(self._scored(split, fold, trial))
        except Exception as error:
            return Outcome(failures={0: fit_problem(error, where)})
        return outcome

    def _scored(self, split: Split, fold: Fold, trial: Trial) -> FoldOutcome:
        assert trial.fitted is not None
        assert trial.train is not None
        plan, model = self.plan, trial.fitted.model
        curves = None if plan.is_pooled else self._curves
        outcome = fold_outcome(split, fold, trial, self._selections[model.name], curves=curves)
        if self.data.classify and (split.repeat, split.fold) == (0, 0):
            outcome.overtraining = insight.overtraining(fold, trial.train, trial.test)
        if plan.importance and model.entry.uses_features:
            outcome.importance = insight.fold_importance(trial.fitted, split, trial.test)
        return outcome

    def _fold_for(self, model: ModelPlan, fold: Fold) -> Fold:
        """With tiny folds a baseline guesses from all rows, as a fold's shares point away from its test rows."""
        guesses_from_all = model.type == self.plan.baseline.type and self.plan.has_tiny_folds
        return Fold(self.data, np.arange(self.data.n), fold.test) if guesses_from_all else fold

    def _baseline(self) -> list[FoldOutcome]:
        guess, everything, outcomes = self.plan.baseline, np.arange(self.data.n), []
        selection = self.plan.selection(guess)
        whole = [Split(0, 0, self.data.n, everything, everything)]
        for split in iter(whole) if self.plan.has_tiny_folds else iter(self.splits):
            fold = Fold(self.data, split.train, split.test)
            trial = try_one(fold, tuned(fold, guess, {}).model, {}, with_train=False)
            outcomes.append(fold_outcome(split, fold, trial, selection))
            if not (self.plan.is_pooled or split.repeat < self.plan.repeats_for_intervals()):
                outcomes[-1].test = None
        return outcomes

    def conclude(self, done: Done) -> Finished:
        return cross_validation_result(self.data, done, self.result_head(done), self.plan.importance)
