"""What evaluations and validations hand to storage and to the worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.results import ResultBase


@dataclass(frozen=True)
class Accepted:
    """A request that has passed every check. `plan` and `table` are all that a worker needs to run it."""

    request: dict[str, Any]  # as shown in the run: defaults filled in, no bulk data
    plan: dict[str, Any]  # plain JSON
    table: pl.DataFrame
    fits: int


@dataclass(frozen=True)
class Finished:
    result: ResultBase
    predictions: pl.DataFrame | None = None


class Job(Protocol):
    """A run cut into steps that may be done in any order, in any process, with the same outcome.

    Step outcomes are stored in the database, so they hold data only, never a pickle.
    """

    @property
    def step_fits(self) -> Sequence[int]:
        """How many of the run's fits each step stands for."""

    def run_step(self, step: int) -> bytes: ...

    def failed_step(self, step: int, problem: Problem) -> bytes:
        """The outcome of a step whose process crashed or ran out of memory."""

    def finish(self, outcomes: Sequence[bytes]) -> Finished:
        """Raises a `ServiceError` if the run as a whole has failed."""
