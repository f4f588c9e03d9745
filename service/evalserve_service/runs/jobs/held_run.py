"""A run that this worker holds: which of its steps are done, under way and left."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from evalserve_db.queue import LARGEST_OUTCOME_BYTES, Lease
from evalserve_service.runs.jobs.orders import CountSteps, Finish, Order, Report, RunInput, RunSteps
from evalserve_service.runs.jobs.passes import Passes
from evalserve_service.runs.parts.passes import Copy
from evalserve_service.runs.store.packing import PackedResult
from evalserve_service.schemas.base import Problem

_MOST_STEPS_IN_AN_ORDER = 500
_MOST_KEPT_BYTES = 16 * 2**20
# A run waits out an outage for as long as it has been worked on, within these limits.
_OUTAGE_SECONDS = (30, 900)
_PAUSE_SECONDS = 1


@dataclass(eq=False)
class Assignment:
    """An order that is under way."""

    run: "HeldRun"
    order: Order | Copy
    is_extra: bool  # beyond the executor's slots
    began: float = field(default_factory=time.monotonic)
    stopped: threading.Event = field(default_factory=threading.Event)
    fits_done: int = 0

    def is_stopped(self) -> bool:
        return self.stopped.is_set()

    def count_fits(self, done: int) -> None:
        self.fits_done = done


class HeldRun:
    def __init__(self, row: Mapping[Any, Any], stored_outcome: Callable[[int], bytes]) -> None:
        self.row, self._stored_outcome = row, stored_outcome
        self.lease = Lease(row["id"], row["attempt"])
        self.project: str = row["project"]
        self.input: RunInput | None = None  # until it is loaded
        self.passes: Passes | None = None  # of a run in parts, in place of the steps below
        self.steps_done: set[int] = set()
        self.unsaved: dict[int, bytes] = {}
        self._kept: dict[int, bytes] = {}  # the other outcomes are in the database alone
        self._bytes_seen = self._fits_of_steps_done = 0
        self.ending: PackedResult | Problem | None = None
        self.lost = False  # cancelled, deleted or given to another worker
        self.assignments: set[Assignment] = set()
        self.claimed_at = self.served_at = self.saved_at = time.monotonic()
        self._step_fits: Sequence[int] | None = None
        self._left: list[int] = []
        self._crashed: dict[int, Problem] = {}
        self._seconds_before: float = row["seconds_worked"]
        self._busy_since: float | None = None
        self._gives_up_at: float | None = None  # during an outage
        self.paused_until = 0.0

    @property
    def seconds_worked(self) -> float:
        """How long at least one of its orders was under way, here or on an earlier worker."""
        busy_since = self._busy_since
        return self._seconds_before + (0 if busy_since is None else time.monotonic() - busy_since)

    @property
    def fits_total(self) -> int:
        return int((self.passes and self.passes.total) or self.row["fits_total"])

    @property
    def fits_done(self) -> int:
        if self.passes:
            return self.passes.done
        under_way = sum(assignment.fits_done for assignment in list(self.assignments))
        return int(min(self._fits_of_steps_done + under_way, self.row["fits_total"]))

    @property
    def is_finishing(self) -> bool:
        """Whether only the gathering of its steps is left. A job without steps does all its work at the end."""
        return bool(self._step_fits) and len(self.steps_done) == len(self._step_fits or ())

    @property
    def is_clogged(self) -> bool:
        """Outcomes must not pile up while the database is slow or down."""
        return sum(map(len, self.unsaved.values())) > _MOST_KEPT_BYTES

    @property
    def _steps_left(self) -> list[int]:
        return self.passes.left if self.passes else self._left

    @property
    def has_work(self) -> bool:
        is_wanted = self.ending is None and not self.lost and not self.is_clogged
        is_wanted &= time.monotonic() >= self.paused_until
        return is_wanted and self.input is not None and bool(self._steps_left or not self.assignments)

    def assign(self, slots: int, is_extra: bool) -> Assignment:
        # An even share of what is left: long batches first, and short ones to even out the end.
        count = min(ceil(len(self._steps_left) / slots), _MOST_STEPS_IN_AN_ORDER)
        if self.passes:
            order = self.passes.next_order(count)
        elif self._step_fits is None:
            order = CountSteps()
        elif self._left:
            steps, self._left = self._left[:count], self._left[count:]
            order = RunSteps(steps, {step: self._crashed[step] for step in steps if step in self._crashed})
        else:
            order = Finish(self._outcome(step) for step in range(len(self._step_fits)))
        self.served_at = time.monotonic()
        if not self.assignments:
            self._busy_since = self.served_at
        self.assignments.add(assignment := Assignment(self, order, is_extra))
        return assignment

    def absorb(self, assignment: Assignment, report: Report) -> None:
        self.assignments.remove(assignment)
        self.served_at = time.monotonic()
        if not self.assignments:
            self._busy_since, self._seconds_before = None, self.seconds_worked
        crash = (self.passes.absorb if self.passes else self._absorb_steps)(assignment.order, report)
        self.ending = self.ending or report.result or report.failure or crash or self._lasting_outage(report)

    def pause(self) -> None:
        self.paused_until = time.monotonic() + _PAUSE_SECONDS

    def _lasting_outage(self, report: Report) -> Problem | None:
        if report.outcomes or report.step_fits is not None or report.next_pass:
            self._gives_up_at = None
        if report.outage is None:
            return None
        self.pause()
        patience = min(max(self.seconds_worked, _OUTAGE_SECONDS[0]), _OUTAGE_SECONDS[1])
        self._gives_up_at = self._gives_up_at or time.monotonic() + patience
        return report.outage if time.monotonic() > self._gives_up_at else None

    def _absorb_steps(self, order: Order | Copy, report: Report) -> Problem | None:
        """A crash, if it is to end the run."""
        self._add_outcomes(report.outcomes)
        if report.step_fits is not None:
            self._step_fits = report.step_fits
            self._left = [step for step in range(len(report.step_fits)) if step not in self.steps_done]
            self._fits_of_steps_done = sum(report.step_fits[step] for step in self.steps_done)
        crash = report.crash
        if isinstance(order, RunSteps):
            undone = [step for step in order.steps if step not in report.outcomes]
            self._left[:0] = undone
            if crash and (not undone or undone[0] not in self._crashed):
                # The crash is this step's alone. If merely recording that crashes too, it is the run's.
                self._crashed |= dict.fromkeys(undone[:1], crash)
                crash = None
        return crash

    def _add_outcomes(self, outcomes: Mapping[int, bytes]) -> None:
        for step, outcome in outcomes.items():
            assert self._step_fits is not None
            self.steps_done.add(step)
            self._fits_of_steps_done += self._step_fits[step]
            self.unsaved[step] = outcome
            self._bytes_seen += len(outcome)
            if self._bytes_seen <= _MOST_KEPT_BYTES or len(outcome) > LARGEST_OUTCOME_BYTES:
                self._kept[step] = outcome

    def _outcome(self, step: int) -> bytes:
        return self._kept.get(step) or self.unsaved.get(step) or self._stored_outcome(step)

    def stop_orders(self) -> None:
        for assignment in self.assignments:
            assignment.stopped.set()
