"""What a run passes from its request to its job, and from its job to storage."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any, Protocol

from pydantic import BaseModel

from evalserve_service.evaluation.requests import CheckedOptions
from evalserve_service.evaluation.run_schemas import Provenance
from evalserve_service.questions.result import ResultBase
from evalserve_service.schemas.base import Better, Problem, ScoreType
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.rows import Join
from evalserve_service.tables.table import Table

_QUICK_SECONDS, _QUICK_BYTES = 10, 2 * 2**30

FORMAT = "0004"  # of plans, predictions and the outcomes of steps

# Called after each fit of a search, as a step of many such fits would show no progress until its end.
on_inner_fit: ContextVar[Callable[[], None]] = ContextVar("on_inner_fit", default=lambda: None)


class Plan(BaseModel):
    """A checked request. It is stored while its run is queued, so a new field needs a default."""

    format: str = FORMAT
    options: CheckedOptions
    """What is asked of the predictions, whether they are sent or come from fits."""
    warnings: list[ResultWarning] = []
    """Those that the checks of the request have found."""
    in_parts: bool = False


@dataclass(frozen=True)
class Cost:
    """A rough estimate, made before the work."""

    seconds: float = inf  # on one core
    n_bytes: int = 0


class Checked(Protocol):
    """What is stored of a request that has been accepted."""

    @property
    def request(self) -> dict[str, Any]: ...

    @property
    def plan(self) -> Plan: ...

    @property
    def fits(self) -> int: ...

    @property
    def timeout_seconds(self) -> float | None: ...


@dataclass(frozen=True)
class Accepted:
    """A request that has passed every check. `plan` and `table` are all that a worker needs to run it."""

    request: dict[str, Any]  # as shown in the run: defaults filled in, no bulk data
    plan: Plan
    table: Table
    fits: int
    cost: Cost = Cost()
    timeout_seconds: float | None = None

    @property
    def is_quick(self) -> bool:
        """Whether it may be done within its request. Only a queued run has limits on its time and memory."""
        return (
            self.cost.seconds <= min(_QUICK_SECONDS, self.timeout_seconds or inf) and self.cost.n_bytes <= _QUICK_BYTES
        )

    @property
    def budget(self) -> tuple[float, int]:
        """The seconds and bytes after which work within a request stops, as any estimate can be wrong."""
        return min(1.5 * _QUICK_SECONDS, self.timeout_seconds or inf), _QUICK_BYTES + self.cost.n_bytes


@dataclass(frozen=True)
class PredictionTable:
    layout: Layout
    table: Table


@dataclass(frozen=True)
class Finished:
    result: ResultBase
    predictions: PredictionTable | None = None
    request: dict[str, Any] | None = None  # as it is to be shown, if only the job could fill in its defaults


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str | None
    predictions: PredictionTable
    request: Mapping[str, Any]  # as the run shows it
    as_of: datetime
    provenance: Provenance


class UsedThreshold(BaseModel):
    """Of one model of a run. None if there was none, or none that a number can repeat."""

    threshold: float | None
    score_type: ScoreType | None
    direction: Better
    positive_label: str | None = None


class Storage(Protocol):
    """What a request may name. Each method refuses an id that cannot be used, at the request's `pointer`."""

    def dataset(self, dataset_id: str, pointer: str) -> Table: ...

    def joined(self, join: Join) -> Table:
        """The dataset that it names."""

    def run(self, run_id: str, pointer: str) -> StoredRun: ...

    def thresholds(self, run_id: str, pointer: str) -> dict[str, UsedThreshold]:
        """By the model's name."""


class Job(ABC):
    """The work of a run, which `finish` ends."""

    @property
    def step_fits(self) -> Sequence[int]:
        """How many of the run's fits each step before the end stands for."""
        return ()

    @abstractmethod
    def finish(self, outcomes: Iterable[bytes]) -> Finished:
        """Raises a `ServiceError` if the run as a whole has failed."""

    def do_all(self) -> Finished:
        """The whole run, in this process."""
        return self.finish(())


class SteppedJob(Job):
    """Its steps may be done in any order, in any process, with the same outcome.

    Outcomes are stored in the database, so they hold data only, never a pickle.
    """

    @abstractmethod
    def run_step(self, step: int) -> bytes: ...

    @abstractmethod
    def failed_step(self, step: int, problem: Problem) -> bytes:
        """The outcome of a step whose process crashed or ran out of memory."""

    def do_all(self) -> Finished:
        return self.finish([self.run_step(step) for step in range(len(self.step_fits))])


class EvaluationPlan(Plan):
    layout: Layout
