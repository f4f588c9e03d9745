"""What a worker asks of a child process, and what it hears back. These cross a pipe, and the network under Dask."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from evalserve_service.runs.parts.passes import Copy, Pass, Workspace
    from evalserve_service.runs.store.packing import PackedResult
    from evalserve_service.schemas.base import Problem

_BATCH_BYTES = 8 * 2**20


@dataclass(frozen=True, eq=False)
class RunInput:
    """All that a child needs to build a run's job."""

    run_id: str
    kind: str
    plan: bytes
    table: bytes
    code_version: str
    memory_limit_mb: int
    workspace: "Workspace | None" = None  # for a run in parts

    def without_data(self) -> "RunInput":
        return replace(self, plan=b"", table=b"")


@dataclass(frozen=True)
class CountSteps:
    """Or, of a job in passes, plan the next."""


@dataclass(frozen=True)
class RunSteps:
    """Do these in order, but begin no more once the time slice is over."""

    steps: Sequence[int]
    # Steps that have killed a child. They are not run again: the job records the problem as their outcome.
    crashed: Mapping[int, "Problem"]


@dataclass(frozen=True)
class Finish:
    outcomes: Iterable[bytes]  # read from the database as they are sent on


def next_batch(outcomes: Iterator[bytes]) -> list[bytes]:
    """Some megabytes of them; none at their end."""
    batch, size = [], 0
    while size < _BATCH_BYTES and (outcome := next(outcomes, None)) is not None:
        batch.append(outcome)
        size += len(outcome)
    return batch


Order = CountSteps | RunSteps | Finish


@dataclass
class Report:
    """What came of an order. It is empty if the order was stopped or lost, and is then given again."""

    step_fits: Sequence[int] | None = None
    next_pass: "Pass | Copy | None" = None
    outcomes: dict[int, bytes] = field(default_factory=dict)
    result: "PackedResult | None" = None
    crash: "Problem | None" = None  # the child died in the first step that has no outcome
    failure: "Problem | None" = None  # the run cannot succeed
    outage: "Problem | None" = None  # the same, but only if it lasts
    needs_input: bool = False  # the child has not built the job, and was given nothing to build it from


class Watcher(Protocol):
    """The worker's side of an order that is under way."""

    def is_stopped(self) -> bool: ...

    def count_fits(self, done: int) -> None:
        """So many fits of searches have been done for the order."""
