"""What is chosen inside a fold's training rows, which keeps the estimate unbiased (Varma and Simon 2006)."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalserve_service.evaluation.work import on_inner_fit
from evalserve_service.evidence.thresholds import ChosenThreshold
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.plan import ModelPlan
from evalserve_service.fitting.splits import inner_splits
from evalserve_service.fitting.trials import Trial, at_threshold, fit, try_each, try_one
from evalserve_service.models.parameters import Params
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.statistics.arrays import Ints
from evalserve_service.statistics.estimates import value_of
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.operating import Rule
from evalserve_service.statistics.rows import Output
from evalserve_service.tasks.classes.predictions import BinaryPredictions


def best_position(metric: MetricType, values: Sequence[float | None]) -> int | None:
    """The first of the best values, give or take rounding; None if none is defined."""
    merits = {position: metric.sign * value for position, value in enumerate(values) if value is not None}
    top = max(merits.values(), default=0)
    return next((position for position, each in merits.items() if each >= top - 1e-13 * abs(top)), None)


@dataclass(frozen=True)
class Tuned:
    model: ModelPlan  # with a number for its threshold, if it had a rule
    params: Params
    notes: frozenset[str] = frozenset()  # on how the search went


def _threshold(data: Data, rule: OperatingRule, tests: Sequence[tuple[Ints, Output]]) -> float:
    """On the scores of these rows together. Infinite if none meets the rule, so that nothing is flagged."""
    rows, scores = np.concatenate([rows for rows, _ in tests]), [np.asarray(output.scores) for _, output in tests]
    pooled = BinaryPredictions(data.truth.take(rows), Output(np.concatenate(scores), tests[0][1].score_type))
    chosen = ChosenThreshold(pooled, Rule(**dict(rule)), data.plan.options)
    return chosen.threshold if chosen.is_met else math.inf


def _value(data: Data, rows: Ints, output: Output) -> float | None:
    return value_of(data.plan.predictions(data.truth.take(rows), output), data.plan.metric)


def _inner_values(
    fold: Fold, model: ModelPlan, settings: Sequence[Params]
) -> tuple[dict[int, list[float | None]], dict[int, float]]:
    """For each setting that could be fitted: `metric` in each inner fold, and any threshold that a rule picks."""
    data, rule = fold.data, model.threshold
    values: dict[int, list[float | None]] = {position: [] for position in range(len(settings))}
    tests: dict[int, list[tuple[Ints, Output]]] = defaultdict(list)
    failures: dict[int, Exception] = {}
    for train, test in inner_splits(data, fold.train, model.inner_folds):
        for position, trial in try_each(Fold(data, train, test), model, settings, with_train=False):
            on_inner_fit.get()()
            if isinstance(trial, Exception):
                failures[position] = trial
            elif isinstance(rule, OperatingRule):
                tests[position].append((test, trial.test))
            else:
                values[position].append(_value(data, test, trial.test))
    values = {position: found for position, found in values.items() if position not in failures}
    if not values:
        raise failures[0]
    if not isinstance(rule, OperatingRule):
        return values, {}
    cuts = {position: _threshold(data, rule, tests[position]) for position in values}
    return {p: [_value(data, rows, at_threshold(out, cuts[p])) for rows, out in tests[p]] for p in cuts}, cuts


def tuned(fold: Fold, model: ModelPlan, params: Params) -> Tuned:
    """With the best candidate's parameters, and with the threshold that a rule picks on inner out-of-fold scores."""
    data, best, notes = fold.data, 0, {}
    settings = [params | candidate for candidate in model.candidates()]
    thresholds: dict[int, float] = {}
    if model.inner_folds:
        values, thresholds = _inner_values(fold, model, settings)
        defined = {position: [value for value in found if value is not None] for position, found in values.items()}
        # A candidate must not win by having a value only on the easy folds.
        most = max(map(len, defined.values()))
        means = [float(np.mean(found)) if len(found) == most > 0 else None for found in defined.values()]
        place = best_position(data.plan.task.metric(data.plan.metric), means)
        best = list(values)[place or 0]
        notes["search_candidate_failed"] = len(values) < len(settings)
        notes["search_undecided"] = place is None and bool(model.grid)
    elif isinstance(model.threshold, OperatingRule):
        # Scores that owe nothing to the features cannot overfit, so the training rows' own will do.
        fitted = fit(fold, model, params)
        thresholds = {0: _threshold(data, model.threshold, [(fold.train, fitted.output(fitted.prepared.train))])}
    if thresholds:
        model = model.model_copy(update={"threshold": thresholds[best]})
        notes["threshold_rule_not_met"] = thresholds[best] == math.inf
    return Tuned(model, settings[best], frozenset(note for note, applies in notes.items() if applies))


def try_variants(
    fold: Fold, model: ModelPlan, variants: Sequence[Params], with_train: bool = True
) -> Iterator[tuple[int, Trial | Exception]]:
    """Each variant of the model's parameters, tuned first if the model has a search or a threshold rule."""
    settings = [model.params | variant for variant in variants]
    if not (model.grid or isinstance(model.threshold, OperatingRule)):
        yield from try_each(fold, model, settings, with_train)
        return
    for position, params in enumerate(settings):
        try:
            start = time.perf_counter()
            chosen = tuned(fold, model, params)
            searching = time.perf_counter() - start
            trial = try_one(fold, chosen.model, chosen.params, with_train)
        except Exception as error:
            yield position, error
        else:
            trial.seconds += searching
            trial.notes |= chosen.notes
            yield position, trial
