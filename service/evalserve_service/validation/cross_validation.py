"""The steps of a cross-validation."""

from functools import cached_property

import numpy as np

from evalserve_service.validation import insight
from evalserve_service.validation.base_job import Done, ValidationJob
from evalserve_service.validation.fitting import Trial, try_one
from evalserve_service.validation.folds import Fold
from evalserve_service.validation.mean_curves import MeanCurves
from evalserve_service.validation.outcomes import FoldOutcome, Outcome, Said, fit_problem
from evalserve_service.validation.plan import ModelPlan
from evalserve_service.validation.report import cross_validation_result
from evalserve_service.validation.search import try_variants
from evalserve_service.validation.splits import Split
from evalserve_service.validation.steps import Step
from evalserve_service.validation.summary import fold_outcome
from evalserve_service.work import Finished


def _is_white_box(model: ModelPlan) -> bool:
    kernels = model.grid.get("kernel", [model.params.get("kernel", "linear")])
    return model.entry.explained_by is not None and "linear" in kernels


class CrossValidationJob(ValidationJob):
    def side_steps(self) -> list[Step]:
        explained = [Step("explain", number) for number, model in enumerate(self.plan.models) if _is_white_box(model)]
        return [Step("inspect"), Step("baseline"), *explained]

    @cached_property
    def _curves(self) -> MeanCurves:
        return MeanCurves(self.plan)

    def run(self, step: Step) -> Outcome:
        model, outcome, where = self.plan.models[step.model], Outcome(), "on all rows"
        try:
            if step.kind == "baseline":
                outcome.folds = self._baseline()
            if step.kind == "explain":
                outcome.explanation = insight.explain(self.data, model)
            for split, fold in self.folds(step):
                where = f"in repeat {split.repeat}, fold {split.fold}"
                ((_, trial),) = try_variants(fold, model, [{}])
                if isinstance(trial, Exception):
                    raise trial
                outcome.folds.append(self._measured(split, fold, trial))
        except Exception as error:
            return Outcome(failures={0: fit_problem(error, where)})
        return outcome

    def _measured(self, split: Split, fold: Fold, trial: Trial) -> FoldOutcome:
        assert trial.fitted is not None
        assert trial.train is not None
        plan, (outcome, measures) = self.plan, fold_outcome(split, fold, trial)
        outcome.test = Said(fold.test, trial.test)
        if self.data.classify and not plan.is_pooled:
            outcome.confusion = measures.confusion
            is_binary = plan.target.task == "binary"
            classes = [measures] if is_binary else measures.per_class()
            outcome.classes = [self._curves.of_fold(one, with_values=not is_binary) for one in classes]
        if self.data.classify and (split.repeat, split.fold) == (0, 0):
            outcome.overtraining = insight.overtraining(fold, trial.train, trial.test)
        if plan.importance and trial.fitted.model.entry.uses_features:
            outcome.importance = insight.fold_importance(trial.fitted, split, trial.test)
        return outcome

    def _baseline(self) -> list[FoldOutcome]:
        """In leave-one-out it guesses from all rows: each fold's own shares would point away from the row left out."""
        guess = ModelPlan(name="baseline", type="baseline", is_probability=self.data.classify)
        everything = np.arange(self.data.n)
        splits = [Split(0, 0, self.data.n, everything, everything)] if self.plan.is_leave_one_out else self.splits
        folds = ((split, Fold(self.data, split.train, split.test)) for split in splits)
        return [fold_outcome(split, fold, try_one(fold, guess, {}, with_train=False))[0] for split, fold in folds]

    def conclude(self, done: Done) -> Finished:
        return cross_validation_result(self.data, done, self.result_head(done))
