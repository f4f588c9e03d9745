"""The squared error as bias, variance and noise (Geman et al. 1992)."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from evalserve_service.metrics.inputs import Floats, Ints, Output
from evalserve_service.schemas.validation_results import BiasVariancePoint, BiasVarianceResult
from evalserve_service.validation import warnings
from evalserve_service.validation.base_job import Done, ValidationJob, all_failed, first_failure, outcomes_of
from evalserve_service.validation.data import Data
from evalserve_service.validation.fitting import Trial
from evalserve_service.validation.folds import Fold
from evalserve_service.validation.outcomes import Outcome, RoundSums, fit_problem
from evalserve_service.validation.search import best_position, try_variants
from evalserve_service.validation.splits import bootstrap_split
from evalserve_service.validation.steps import Step
from evalserve_service.work import Finished

_FITS_SHOWN = 5


def _predicted(output: Output) -> Floats:
    """Rows by outputs: a value, the positive class's probability, or each class's."""
    values = np.asarray(output.predictions if output.scores is None else output.scores, np.float64)
    return values[:, np.newaxis] if values.ndim == 1 else values


def _wanted(data: Data, rows: Ints) -> Floats:
    truth = data.truth
    labels = truth.values[rows, np.newaxis]
    return np.asarray(labels == np.arange(truth.n_classes) if truth.task == "multiclass" else labels, np.float64)


def _mean(data: Data, rows: Ints, values: Floats) -> float:
    weights = np.ones(len(rows)) if data.truth.weights is None else data.truth.weights[rows]
    return float(weights @ values / weights.sum())


def _merged(a: RoundSums, b: RoundSums) -> RoundSums:
    """Chan et al. (1983): no sum of squares is taken from another, so a large mean costs no precision."""
    counts, gap = a.counts + b.counts, b.means - a.means
    share = b.counts / counts.clip(1)
    squares = a.squares + b.squares + np.square(gap).sum(1) * a.counts * share
    means = a.means + gap * share[:, np.newaxis]
    return RoundSums(
        a.variant, counts, means, squares, a.train_error + b.train_error, a.fits + b.fits, a.notes + b.notes
    )


class BiasVarianceJob(ValidationJob):
    def side_steps(self) -> list[Step]:
        return super().side_steps() if self.plan.noise is None else []

    def _fold(self, number: int) -> Fold:
        plan, data = self.plan, self.data
        if plan.noise is None:
            split = bootstrap_split(data, number)
            return Fold(data, split.train, split.test)
        labels = data.truth.values.copy()
        labels[: plan.n] += np.random.default_rng([plan.seed, number]).uniform(-plan.noise, plan.noise, plan.n)
        return Fold(Data(plan, data.table.with_columns(label=labels)), np.arange(plan.n), np.arange(plan.n, data.n))

    def _one_round(self, number: int, variant: int, fold: Fold, trial: Trial) -> RoundSums:
        assert trial.train is not None
        predicted, is_synthetic = _predicted(trial.test), self.plan.noise is not None
        # Of synthetic data, only the grid is ever tested.
        rows = fold.test - self.plan.n if is_synthetic else fold.test
        size = len(rows) if is_synthetic else self.data.n
        counts, means = np.zeros(size), np.zeros((size, predicted.shape[1]))
        counts[rows], means[rows] = 1, predicted
        errors = np.square(_predicted(trial.train) - _wanted(fold.data, fold.train)).sum(1)
        fits = [predicted[:, 0]] if is_synthetic and number < _FITS_SHOWN else []
        train_error = _mean(fold.data, fold.train, errors)
        return RoundSums(variant, counts, means, np.zeros(size), train_error, fits, sorted(trial.notes))

    def run(self, step: Step) -> Outcome:
        outcome, variants = Outcome(), self.plan.variants
        sums: dict[int, RoundSums] = {}
        for number in step.splits:
            fold = self._fold(number)
            for position, trial in try_variants(fold, self.plan.models[0], [variants[each] for each in step.variants]):
                variant = step.variants[position]
                if isinstance(trial, Exception):
                    outcome.failures.setdefault(variant, fit_problem(trial, f"in round {number}"))
                else:
                    one = self._one_round(number, variant, fold, trial)
                    sums[variant] = _merged(sums[variant], one) if variant in sums else one
        outcome.sums = list(sums.values())
        return outcome

    def _point(self, variant: int, parts: Sequence[RoundSums]) -> BiasVariancePoint:
        plan, sums = self.plan, reduce(_merged, parts)
        tested = np.flatnonzero(sums.counts)
        rows = tested if plan.noise is None else tested + plan.n
        bias2 = _mean(self.data, rows, np.square(sums.means[tested] - _wanted(self.data, rows)).sum(1))
        variance = _mean(self.data, rows, sums.squares[tested] / sums.counts[tested])
        point, train_error = BiasVariancePoint(value=plan.values[variant]), sums.train_error / plan.n_splits
        if not (bias2 >= 0 and variance >= 0 and np.isfinite(bias2 + variance + train_error)):
            point.reason = "The errors are too large to square, or the rows left out have no positive weight."
            return point
        if plan.noise is not None:
            point.noise = plan.noise**2 / 3
            point.mean_fit, point.fits = sums.means[:, 0].tolist(), [fit.tolist() for fit in sums.fits]
        point.bias2, point.variance, point.train_error = bias2, variance, train_error
        point.error = bias2 + variance + (point.noise or 0)
        return point

    def conclude(self, done: Done) -> Finished:
        plan, outcomes = self.plan, outcomes_of(done, "fit")
        problems = [first_failure(outcomes, variant) for variant in range(len(plan.values))]
        if all(problems):
            raise all_failed([problem for problem in problems if problem])
        sums = [each for outcome in outcomes for each in outcome.sums]
        points = [
            BiasVariancePoint(value=plan.values[variant], reason=problem.detail)
            if problem
            else self._point(variant, [each for each in sums if each.variant == variant])
            for variant, problem in enumerate(problems)
        ]
        head = self.result_head(done, model=plan.models[0].name, metric="brier" if self.data.classify else "mse")
        head["warnings"] += warnings.note_warnings(plan.models[0], [note for each in sums for note in each.notes])
        best, grid = best_position("mse", [point.error for point in points]), self.data.table[plan.n :]
        result = BiasVarianceResult(
            **head,
            param=plan.param,
            rounds=plan.n_splits,
            points=points,
            best_value=None if best is None else plan.values[best],
        )
        if plan.noise is not None:
            result.x, result.truth = grid["x0"].to_list(), grid["label"].to_list()
        return Finished(result)
