"""The squared error as bias, variance and noise (Geman et al. 1992)."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from evalserve_service.evaluation.work import Accepted, Finished, Storage
from evalserve_service.evidence.selection import named_metrics
from evalserve_service.fitting import accept_splits, warnings
from evalserve_service.fitting.accept import Draft
from evalserve_service.fitting.accept_columns import Columns, check_one_source, checked_columns
from evalserve_service.fitting.accept_models import entry_of, score_column
from evalserve_service.fitting.base_job import Done, FitJob, all_failed, first_failure, outcomes_of
from evalserve_service.fitting.complexity import order_warnings
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.fold_evidence import FoldEvidence
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.outcomes import FoldMetrics, Outcome, RoundSums, fit_problem
from evalserve_service.fitting.plan import SweepPlan
from evalserve_service.fitting.requests import BiasVarianceRequest, Synthetic
from evalserve_service.fitting.results import BiasVariancePoint, BiasVarianceResult, FoldMetric
from evalserve_service.fitting.search import best_position, try_variants
from evalserve_service.fitting.splits import Split, bootstrap_split
from evalserve_service.fitting.steps import ROUND_BATCHES, Step, fit_steps
from evalserve_service.fitting.trials import Trial
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import Target
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.estimates import values_of
from evalserve_service.statistics.rows import Output
from evalserve_service.tasks.regression.task import TASK as REGRESSION

_FITS_SHOWN = 5
_GRID_POINTS = 201
_ROUNDS_CHECKED = 10
_NOT_WITH_SYNTHETIC = (
    *("target", "features", "exclude", "categorical", "weights", "groups", "where", "classes", "positive_label"),
)
_NO_INTERVAL = "The rounds reuse the same rows, so their spread does not give a confidence interval."


class BiasVariancePlan(SweepPlan):
    noise: float | None = None
    """For synthetic data, whose first `n` rows are the training points and whose labels are the truth."""
    round_metrics: list[str] = []

    @property
    def copies_rows(self) -> bool:
        return self.noise is None


def accept(request: BiasVarianceRequest, storage: Storage, limits: Limits) -> Accepted:
    specs, synthetic = {"/model": request.model}, request.synthetic
    check_one_source(request, "synthetic")
    columns = _synthetic_columns(request, synthetic) if synthetic else checked_columns(request, specs, storage, limits)
    draft = Draft(BiasVariancePlan, request, specs, columns, limits)
    plan = draft.plan
    plan.param, plan.values = draft.checks[0].varied(request.param, request.values, "/param", "/values")
    plan.warnings += order_warnings(plan)
    shown = {"features": None} if synthetic else {}
    accepted = draft.accepted_curve(_first_rounds(request, plan, draft.data, limits), **shown)
    if plan.fit_rules.classify and not plan.models[0].is_probability:
        raise InvalidRequest(
            "Classification is scored by the Brier score, so the model must give probabilities.", "/model/type"
        )
    plan.round_metrics = named_metrics(plan.options) if named_metrics(request) else []
    return accepted


def _synthetic_columns(request: BiasVarianceRequest, synthetic: Synthetic) -> Columns:
    entry_of(request.model, "/model")
    unusable = [f"/{name}" for name in _NOT_WITH_SYNTHETIC if getattr(request, name) not in (None, [], {})]
    unusable += [*score_column(request.model, "/model"), *(["/task"] * (request.task not in (None, REGRESSION.name)))]
    if unusable:
        raise InvalidRequest(f"Synthetic data is a regression on x alone. Leave out {unusable[0]}.", unusable[0])
    x = np.append(np.linspace(-1, 1, synthetic.n_points), np.linspace(-1, 1, _GRID_POINTS))
    truth = np.polynomial.polynomial.polyval(x, synthetic.coefficients)
    table = pl.DataFrame({"row": np.arange(len(x)), "label": truth, "x0": x})
    return Columns(table, Target(task=REGRESSION.name), [], ["x"])


def _first_rounds(request: BiasVarianceRequest, plan: BiasVariancePlan, data: Data, limits: Limits) -> list[Split]:
    """In the checks, they stand for the rest."""
    cv = request.cv
    if cv.scheme in ("time_series", "predefined") or cv.order_by or cv.column:
        raise InvalidRequest("The rounds are drawn at random, so they cannot follow time or a column.", "/cv")
    plan.n_splits = request.rounds
    limits.check("max_fits", plan.fits, "fits", "/rounds")
    accept_splits.check_size(data, limits, "/rounds")
    if request.synthetic:
        plan.n, plan.noise = request.synthetic.n_points, request.synthetic.noise
        return [Split(0, 0, data.n, np.arange(plan.n, data.n))]
    if data.n < 2 or (data.truth.groups is not None and not data.truth.groups.any()):
        raise InvalidRequest(
            "A bootstrap needs at least two rows, or two groups.", "/groups" if data.n > 1 else "/target"
        )
    kept = data.n * max(len(plan.fit_order), 1) * len(plan.values) * min(request.rounds, ROUND_BATCHES)
    limits.check("max_rows", kept, "sums of out-of-bag predictions", "/values")
    return [bootstrap_split(data, number) for number in range(min(request.rounds, _ROUNDS_CHECKED))]


def _predicted(output: Output) -> Floats:
    """Rows by outputs: a value, the positive class's probability, or each class's."""
    values = np.asarray(output.predictions if output.scores is None else output.scores, np.float64)
    return values[:, np.newaxis] if values.ndim == 1 else values


def _wanted(data: Data, rows: Ints) -> Floats:
    truth = data.truth
    labels = truth.values[rows, np.newaxis]
    return np.asarray(labels == np.arange(truth.n_classes) if data.plan.task.class_task else labels, np.float64)


def _mean(data: Data, rows: Ints, values: Floats) -> float:
    weights = np.ones(len(rows)) if data.truth.weights is None else data.truth.weights[rows]
    return float(weights @ values / weights.sum())


def _merged(a: RoundSums, b: RoundSums) -> RoundSums:
    """Chan et al. (1983): no sum of squares is taken from another, so a large mean costs no precision."""
    counts, gap = a.counts + b.counts, b.means - a.means
    share = b.counts / counts.clip(1)
    squares = a.squares + b.squares + np.square(gap).sum(1) * a.counts * share
    means = a.means + gap * share[:, np.newaxis]
    lists = a.fits + b.fits, a.notes + b.notes, a.values + b.values
    return RoundSums(a.variant, counts, means, squares, a.train_error + b.train_error, *lists)


class BiasVarianceJob(FitJob[BiasVariancePlan]):
    def make_steps(self) -> list[Step]:
        return super().make_steps() if self.plan.noise is None else fit_steps(self.plan)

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
        values = []
        if self.plan.round_metrics and len(fold.test):
            values = [values_of(self.plan.predictions(fold.test_truth, trial.test), self.plan.round_metrics)]
        return RoundSums(variant, counts, means, np.zeros(size), train_error, fits, sorted(trial.notes), values)

    def _over_rounds(self, sums: RoundSums) -> dict[str, FoldMetric]:
        plan, metrics = self.plan, {}
        rounds = FoldEvidence(plan, plan.selection(plan.models[0]), list(map(FoldMetrics, sums.values)), 0)
        for name in plan.round_metrics:
            mean = rounds.metric(name)
            reason = str(mean.reason).replace(" fold.", " round.") if mean.value is None else _NO_INTERVAL
            metrics[name] = FoldMetric(value=mean.value, std=mean.std, n_folds=mean.n_folds, reason=reason)
        return metrics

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
        point.metrics = self._over_rounds(sums)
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
        head = self.result_head(done, model=plan.models[0].name, metric=plan.fit_rules.squared_error)
        head["warnings"] += warnings.note_warnings(plan.models[0], [note for each in sums for note in each.notes])
        best = best_position(plan.task.metric(head["metric"]), [point.error for point in points])
        result = BiasVarianceResult(
            **head,
            param=plan.param,
            rounds=plan.n_splits,
            points=points,
            best_value=None if best is None else plan.values[best],
        )
        if plan.noise is not None:
            grid = self.data.table[plan.n :]
            result.x, result.truth = grid["x0"].to_list(), grid["label"].to_list()
        return Finished(result)
