"""Measures that are the mean of a loss per row."""

from functools import cached_property

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.family import SmoothFamily
from evalserve_service.metrics.inputs import Floats, Ints, Task
from evalserve_service.metrics.sample import Sample, bessel

SMALLEST_PROBABILITY = 2.0**-52


class MeanLosses(SmoothFamily):
    def __init__(self, sample: Sample, task: Task, losses: dict[str, Floats]) -> None:
        super().__init__(sample, task)
        self.names = tuple(losses)
        self.losses = losses
        self.means = {name: float(sample.mean(loss)) for name, loss in losses.items()}

    def value(self, name: str) -> float:
        return self.means[name]

    def contributions(self, name: str) -> Floats:
        influence = self.losses[name] - self.means[name]
        influence *= bessel(self.sample.effective_units) / self.sample.total
        return self.sample.weigh(influence)

    @cached_property
    def _columns(self) -> Floats:
        return np.array([np.ones(self.sample.n), *self.losses.values()])

    def resample(self, weights: Floats) -> dict[str, Floats]:
        total, *sums = kernels.weighted_sums(self._columns, weights)
        return {name: loss / total for name, loss in zip(self.losses, sums, strict=True)}


def probability_losses(classes: Ints, probabilities: Floats) -> dict[str, Floats]:
    if probabilities.ndim == 1:
        brier = np.square(probabilities - classes)
        of_actual = np.abs(probabilities - (classes == 0))
    else:
        actual = np.arange(len(classes)), classes
        of_actual, errors = probabilities[actual], probabilities.copy()
        errors[actual] -= 1
        brier = np.einsum("ij,ij->i", errors, errors)
    # In place, as a fresh array costs more than the logarithm.
    of_actual.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY, out=of_actual)
    return {"brier": brier, "log_loss": np.negative(np.log(of_actual, out=of_actual), out=of_actual)}
