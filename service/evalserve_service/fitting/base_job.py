"""What all kinds of fitting run share: their steps, their folds, and the gathering of outcomes."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic

import numpy as np
import sklearn

from evalserve_service.evaluation.summary import summary
from evalserve_service.evaluation.work import Finished, SteppedJob
from evalserve_service.fitting.check_splits import check_splits
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.inspection import data_findings
from evalserve_service.fitting.outcomes import FoldOutcome, Outcome, decode, encode
from evalserve_service.fitting.plan import KindPlan
from evalserve_service.fitting.splits import OuterSplits, Split
from evalserve_service.fitting.steps import Step, fit_steps
from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.table import Table

Done = list[tuple[Step, Outcome]]


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Parameters are checked already, and what the libraries would warn of is reported in the result."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), sklearn.config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore")
        yield


def all_failed(problems: Sequence[Problem]) -> InvalidRequest:
    return InvalidRequest(f"No model completed all of its fits. {problems[0].detail}", code=problems[0].code)


class FitJob(SteppedJob, Generic[KindPlan]):
    def __init__(self, plan: KindPlan, table: Table) -> None:
        self.plan, self.data = plan, Data(plan, table.read())
        self._latest_folds: dict[int, Fold] = {}

    @cached_property
    def steps(self) -> list[Step]:
        return self.make_steps()

    def make_steps(self) -> list[Step]:
        return [Step("inspect"), *fit_steps(self.plan)]

    @property
    def step_fits(self) -> Sequence[int]:
        self._check_splits()
        return [step.fits for step in self.steps]

    @cached_property
    def splits(self) -> OuterSplits:
        assert self.plan.rule is not None
        return OuterSplits(self.data, self.plan.rule)

    def _check_splits(self) -> None:
        if self.plan.rule and not self.plan.are_splits_checked:
            check_splits(self.data, self.plan.rule, self.splits)

    def folds(self, step: Step) -> list[tuple[Split, Fold]]:
        """The last step's folds are kept, with their preprocessing, for the next model."""
        splits = {number: self.splits[number] for number in step.splits}
        self._latest_folds = {
            number: self._latest_folds.get(number) or Fold(self.data, split.train, split.test)
            for number, split in splits.items()
        }
        return list(zip(splits.values(), self._latest_folds.values(), strict=True))

    def run_step(self, step: int) -> bytes:
        with quiet_libraries():
            if self.steps[step].kind == "inspect":
                return encode(Outcome(warnings=data_findings(self.data, self.splits if self.plan.rule else None)))
            return encode(self.run(self.steps[step]))

    def failed_step(self, step: int, problem: Problem) -> bytes:
        return encode(Outcome(failures=dict.fromkeys(self.steps[step].variants, problem)))

    def finish(self, outcomes: Iterable[bytes]) -> Finished:
        self._check_splits()
        with quiet_libraries():
            finished = self.conclude(list(zip(self.steps, map(decode, outcomes), strict=True)))
        finished.result.summary = summary(finished.result, vars(self.plan.options))
        return finished

    def result_head(self, done: Done, **more: str) -> dict[str, Any]:
        """The fields that all results have, with the warnings that are about the data and the splits."""
        plan, found = self.plan, [warning for _, outcome in done for warning in outcome.warnings]
        for step, outcome in done:
            if step.kind == "inspect" and outcome.failures:
                message = (
                    "The data could not be checked for leaks, so no gate passes unless features names the columns. "
                    f"{outcome.failures[0].detail}"
                )
                found.append(ResultWarning(code="data_not_inspected", message=message))
        return {
            "task": plan.target.task,
            "n": plan.n,
            "n_dropped": plan.n_dropped,
            "classes": plan.target.classes or None,
            "positive_label": plan.target.positive_label,
            "metric": plan.metric,
            "warnings": found + plan.warnings,
            **more,
        }

    @abstractmethod
    def run(self, step: Step) -> Outcome: ...

    @abstractmethod
    def conclude(self, done: Done) -> Finished: ...


def outcomes_of(done: Done, kind: str, model: int = 0) -> list[Outcome]:
    return [outcome for step, outcome in done if (step.kind, step.model) == (kind, model)]


def first_failure(outcomes: Sequence[Outcome], variant: int = 0) -> Problem | None:
    return next((outcome.failures[variant] for outcome in outcomes if variant in outcome.failures), None)


def folds_of(outcomes: Sequence[Outcome]) -> list[FoldOutcome]:
    return [fold for outcome in outcomes for fold in outcome.folds]
