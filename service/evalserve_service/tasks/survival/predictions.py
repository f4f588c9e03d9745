"""A survival model's scores, with each row's time and outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Output
from evalserve_service.statistics.sample import kish
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.sorting import falling
from evalserve_service.tasks.classes.predictions import beyond_all
from evalserve_service.tasks.survival.censoring import Censoring

CENSORED, EVENT, COMPETING = 0, 1, 2


def _ranked(values: Floats) -> tuple[Ints, Floats]:
    """Each one's place among the distinct values, and those, in rising order."""
    ordered, _, rows = falling(np.ascontiguousarray(-values), np.zeros(len(values), bool))
    is_new, places = np.append(True, ordered[1:] != ordered[:-1]), np.empty(len(values), np.int64)
    places[rows] = is_new.cumsum() - 1
    return places, -ordered[is_new]


@dataclass(frozen=True)
class AtHorizon:
    """Who has had the event by the horizon. The rows that were censored before it pass their weight on to others."""

    steps: Ints
    outcomes: Ints
    n_steps: int  # up to the horizon, inclusive
    is_last: bool  # the follow-up ends exactly there

    @classmethod
    def of(cls, steps: Ints, times: Floats, outcomes: Ints, horizon: float) -> Self:
        return cls(steps, outcomes, int(times.searchsorted(horizon, "right")), bool(times[-1] == horizon))

    @cached_property
    def is_case(self) -> Bools:
        return np.asarray((self.outcomes == EVENT) & (self.steps < self.n_steps))

    @property
    def censoring_steps(self) -> int:
        """Where a study ends at the horizon, the rows that reach it count as free of the event."""
        return self.n_steps - self.is_last

    def weights(self, censoring: Censoring) -> Floats:
        """Each known outcome counts by the inverse of its chance to be seen (Graf et al. 1999)."""
        is_known = (self.outcomes != CENSORED) | (self.steps >= self.censoring_steps)
        followed = censoring.followed[np.minimum(self.steps, self.censoring_steps)]
        return np.where(is_known & (censoring.weights != 0), censoring.weights / followed, 0)


class Risks(Predictions):
    """Higher scores mean sooner."""

    unit = "events"

    @cached_property
    def predicted(self) -> Floats:
        return np.asarray(self.output.scores, np.float64)

    @cached_property
    def risks(self) -> Floats:
        return self.output.scale.probabilities(self.predicted)

    @cached_property
    def ranks(self) -> Ints:
        return _ranked(self.predicted)[0]

    @cached_property
    def timeline(self) -> tuple[Ints, Floats]:
        """Each row's place among the distinct times, and those."""
        return _ranked(self.truth.columns["times"])

    @cached_property
    def weights(self) -> Floats:
        return self.sample.weigh(np.ones(self.sample.n))

    @cached_property
    def censoring(self) -> Censoring:
        return Censoring(self.timeline[0], self.truth.values == CENSORED, self.weights)

    @cached_property
    def at_horizon(self) -> AtHorizon | None:
        """None if these rows were not followed that far."""
        (steps, times), horizon = self.timeline, self.options.of_task.get("horizon")
        is_known = horizon is not None and (
            horizon <= times[-1] or not self.censoring.is_censored[steps == len(times) - 1].any()
        )
        return AtHorizon.of(steps, times, self.truth.values, float(horizon or 0)) if is_known else None

    def units(self, weights: Floats) -> float:
        return kish(self.sample.by_unit(weights))

    @cached_property
    def class_units(self) -> dict[int, float]:
        with np.errstate(invalid="ignore"):
            is_event = self.at_horizon.is_case if self.at_horizon else self.truth.values == EVENT
            return {0: self.units(self.weights * is_event)}

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        """Wrong and right by the outcome at the horizon, and by the pairs that a row is in; all high and all low."""
        steps, is_event, censoring = self.timeline[0], self.truth.values == EVENT, self.censoring
        earlier = np.append(0, censoring.by_step(self.weights * is_event).cumsum())[steps]
        choices = [is_event & (censoring.after(self.weights)[steps] > earlier), np.array(True)]
        choices += [self.at_horizon.is_case] if self.at_horizon else []
        low, high = beyond_all(self)
        for is_high in (each for choice in choices for each in (~choice, choice)):
            yield self.output.where(is_unscored, Output(np.where(is_high, high, low)))
