"""Grid search inside a fold's training rows, which keeps the estimate unbiased (Varma and Simon 2006)."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from evalserve_service.metrics.estimates import value_of
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.models.parameters import Params
from evalserve_service.validation.fitting import Trial, try_each, try_one
from evalserve_service.validation.folds import Fold
from evalserve_service.validation.plan import ModelPlan
from evalserve_service.validation.splits import inner_splits


def best_position(metric: MetricType, values: Sequence[float | None]) -> int | None:
    """The first of the best values, give or take rounding; None if none is defined."""
    merits = {position: metric.sign * value for position, value in enumerate(values) if value is not None}
    top = max(merits.values(), default=0)
    return next((position for position, each in merits.items() if each >= top - 1e-13 * abs(top)), None)


def tuned(fold: Fold, model: ModelPlan, params: Params) -> tuple[Params, frozenset[str]]:
    """The parameters with the best candidate's put in, and notes on how the search went."""
    if not model.grid:
        return params, frozenset()
    data, task = fold.data, fold.data.plan.task
    metric = task.metric(data.plan.metric)
    settings = [params | candidate for candidate in model.candidates()]
    values: list[list[float]] = [[] for _ in settings]
    failures: dict[int, Exception] = {}
    for train, test in inner_splits(data, fold.train, model.inner_folds):
        inner = Fold(data, train, test)
        for position, trial in try_each(inner, model, settings, with_train=False):
            if isinstance(trial, Exception):
                failures[position] = trial
            elif (value := value_of(task.predictions(inner.test_truth, trial.test), metric.name)) is not None:
                values[position].append(value)
    usable = [position for position in range(len(settings)) if position not in failures]
    if not usable:
        raise failures[0]
    # A candidate must not win by having a value only on the easy folds.
    most = max(len(values[position]) for position in usable)
    best = best_position(metric, [float(np.mean(values[p])) if len(values[p]) == most > 0 else None for p in usable])
    notes = {"search_candidate_failed": bool(failures), "search_undecided": best is None}
    return settings[usable[best or 0]], frozenset(note for note, applies in notes.items() if applies)


def try_variants(
    fold: Fold, model: ModelPlan, variants: Sequence[Params], with_train: bool = True
) -> Iterator[tuple[int, Trial | Exception]]:
    """Each variant of the model's parameters, tuned first if the model has a search."""
    settings = [model.params | variant for variant in variants]
    if not model.grid:
        yield from try_each(fold, model, settings, with_train)
        return
    for position, params in enumerate(settings):
        try:
            start = time.perf_counter()
            chosen, notes = tuned(fold, model, params)
            searching = time.perf_counter() - start
            trial = try_one(fold, model, chosen, with_train)
        except Exception as error:
            yield position, error
        else:
            trial.seconds += searching
            trial.notes |= notes
            yield position, trial
