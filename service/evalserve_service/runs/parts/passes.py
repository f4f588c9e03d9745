"""What a job in passes and the worker tell each other."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from evalserve_service.evaluation.work import Job
from evalserve_service.runs.parts.scratch import Scratch


@dataclass(frozen=True)
class Workspace:
    """What the worker lends a job in passes."""

    scratch: Scratch  # the run's own
    sources: Mapping[str, str]
    step_bytes: int


@dataclass(frozen=True)
class Pass:
    steps: Sequence[int]  # those that are left; none once the job can finish
    done: int  # of all passes
    total: int  # an estimate, until the end


@dataclass(frozen=True)
class Copy:
    """The first rows of the run's stored dataset, which only the worker can reach, are wanted in the scratch folder."""

    ROWS: ClassVar = "dataset/rows"
    INDEX: ClassVar = "dataset/index"

    columns: Sequence[str]
    n_rows: int


class JobInPasses(Job):
    """Each pass's steps follow from the outcomes of the one before. It keeps those itself, in its `Workspace`."""

    @abstractmethod
    def next_pass(self) -> Pass | Copy:
        """Call it only while no step is under way."""

    @abstractmethod
    def run_step(self, step: int) -> None:
        """It may be done twice. An error is the run's."""
