"""What a worker asks of a child process, and what it hears back. These cross a pipe, and the network under Dask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalserve_service.schemas.base import Problem
    from evalserve_service.store.packing import PackedResult


@dataclass(frozen=True, eq=False)
class RunInput:
    """All that a child needs to build a run's job."""

    run_id: str
    kind: str
    plan: bytes
    table: bytes
    code_version: str
    memory_limit_mb: int


@dataclass(frozen=True)
class CountSteps:
    pass


@dataclass(frozen=True)
class RunSteps:
    """Do these in order, but begin no more once the time slice is over."""

    steps: Sequence[int]
    # Steps that have killed a child. They are not run again: the job records the problem as their outcome.
    crashed: Mapping[int, "Problem"]


@dataclass(frozen=True)
class Finish:
    outcomes: Sequence[bytes]


Order = CountSteps | RunSteps | Finish


@dataclass
class Report:
    """What came of an order. It is empty if the order was stopped or lost, and is then given again."""

    step_fits: Sequence[int] | None = None
    outcomes: dict[int, bytes] = field(default_factory=dict)
    result: "PackedResult | None" = None
    crash: "Problem | None" = None  # the child died in the first step that has no outcome
    failure: "Problem | None" = None  # the run cannot succeed
