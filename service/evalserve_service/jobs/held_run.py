"""A run that this worker holds: which of its steps are done, under way and left."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from evalserve_db.queue import Lease
from evalserve_service.jobs.orders import CountSteps, Finish, Order, Report, RunInput, RunSteps
from evalserve_service.schemas.base import Problem
from evalserve_service.store.packing import PackedResult

_MOST_STEPS_IN_AN_ORDER = 500


@dataclass(eq=False)
class Assignment:
    """An order that is under way."""

    run: "HeldRun"
    order: Order
    is_extra: bool  # beyond the executor's slots
    began: float = field(default_factory=time.monotonic)
    stopped: threading.Event = field(default_factory=threading.Event)


class HeldRun:
    def __init__(self, row: Mapping[Any, Any]) -> None:
        self.row = row
        self.lease = Lease(row["id"], row["attempt"])
        self.input: RunInput | None = None  # until it is loaded
        self.outcomes: dict[int, bytes] = {}
        self.unsaved: dict[int, bytes] = {}
        self.ending: PackedResult | Problem | None = None
        self.lost = False  # cancelled, deleted or given to another worker
        self.assignments: set[Assignment] = set()
        self.claimed_at = self.served_at = self.saved_at = time.monotonic()
        self._step_fits: Sequence[int] | None = None
        self._left: list[int] = []
        self._crashed: dict[int, Problem] = {}
        self._seconds_before: float = row["seconds_worked"]
        self._busy_since: float | None = None

    @property
    def seconds_worked(self) -> float:
        """How long at least one of its orders was under way, here or on an earlier worker."""
        busy_since = self._busy_since
        return self._seconds_before + (0 if busy_since is None else time.monotonic() - busy_since)

    @property
    def fits_done(self) -> int:
        step_fits = self._step_fits or ()
        return int(min(sum(step_fits[step] for step in self.outcomes), self.row["fits_total"]))

    @property
    def is_finishing(self) -> bool:
        """Whether only the gathering of its steps is left. A job without steps does all its work at the end."""
        return bool(self._step_fits) and len(self.outcomes) == len(self._step_fits or ())

    @property
    def has_work(self) -> bool:
        is_wanted = self.ending is None and not self.lost
        return is_wanted and self.input is not None and bool(self._left or not self.assignments)

    def assign(self, slots: int, is_extra: bool) -> Assignment:
        order: Order
        if self._step_fits is None:
            order = CountSteps()
        elif self._left:
            # An even share of what is left: long batches first, and short ones to even out the end.
            count = min(ceil(len(self._left) / slots), _MOST_STEPS_IN_AN_ORDER)
            steps, self._left = self._left[:count], self._left[count:]
            order = RunSteps(steps, {step: self._crashed[step] for step in steps if step in self._crashed})
        else:
            order = Finish([self.outcomes[step] for step in range(len(self._step_fits))])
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
        self.outcomes |= report.outcomes
        self.unsaved |= report.outcomes
        if report.step_fits is not None:
            self._step_fits = report.step_fits
            self._left = [step for step in range(len(report.step_fits)) if step not in self.outcomes]
        crash = report.crash
        if isinstance(assignment.order, RunSteps):
            undone = [step for step in assignment.order.steps if step not in report.outcomes]
            self._left[:0] = undone
            if crash and (not undone or undone[0] not in self._crashed):
                # The crash is this step's alone. If merely recording that crashes too, it is the run's.
                self._crashed |= dict.fromkeys(undone[:1], crash)
                crash = None
        self.ending = self.ending or report.result or report.failure or crash

    def stop_orders(self) -> None:
        for assignment in self.assignments:
            assignment.stopped.set()
