"""The worker: claims runs, shares the executor's slots among them, and stores what comes back.

One thread makes all decisions. Each order under way blocks a thread of its own, and one more renews the leases.
"""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_service import monitoring
from evalserve_service.jobs import failures
from evalserve_service.jobs.executor import Executor
from evalserve_service.jobs.held_run import Assignment, HeldRun
from evalserve_service.jobs.ledger import Ledger
from evalserve_service.jobs.orders import Report, RunInput
from evalserve_service.settings import Settings
from evalserve_service.signals import QUEUE, Signals

_TICK_SECONDS = 0.1
_SAVE_SECONDS = 0.25
# A renewal also tells whether the run is still wanted, so this bounds how long a cancelled fit goes on.
_RENEW_SECONDS = 0.4
# A busy worker leaves a run to idle workers for this long. A held run waits this long for a slot before it gets the
# extra one, which keeps a short run from waiting behind fits that take hours.
_PATIENCE_SECONDS = 1
# A run that has been worked on for longer is not short, and loses the extra slot.
_SHORT_RUN_SECONDS = 10
# A run that waits for a slot, and has been held this long, goes to the back of the queue.
_TURN_SECONDS = 10
_RUNS_BEYOND_SLOTS = 3
_MOST_THREADS = 4096


class Worker:
    def __init__(self, database: Database, signals: Signals, settings: Settings, executor: Executor) -> None:
        self._ledger = Ledger(database, signals, settings)
        self._signals = signals
        self._settings = settings
        self._executor = executor
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="order")
        self._events: SimpleQueue[tuple[Assignment, Report] | None] = SimpleQueue()  # None: look at the queue
        self._held: list[HeldRun] = []
        self._under_way: set[Assignment] = set()
        self._next_look = 0.0

    def run(self, stopping: threading.Event) -> None:
        threading.Thread(target=self._keep_leases, args=(stopping,), name="leases", daemon=True).start()
        with self._signals.listening(QUEUE, lambda: self._events.put(None)):
            while not stopping.is_set():
                try:
                    self._absorb_events()
                    self._settle()
                    self._claim()
                    self._dispatch()
                except DatabaseUnavailable as error:
                    # Nothing is dropped: outcomes stay in memory until they can be stored.
                    monitoring.log("database_unavailable", logging.WARNING, cause=str(error))
                    stopping.wait(1)
                except Exception as error:
                    monitoring.log_fault("worker_fault", error)
                    stopping.wait(1)
        self._shut_down()

    def _keep_leases(self, stopping: threading.Event) -> None:
        while not stopping.wait(min(_RENEW_SECONDS, self._settings.lease_seconds / 4)):
            with suppress(DatabaseUnavailable):
                self._ledger.renew(list(self._held))

    def _absorb_events(self) -> None:
        with suppress(Empty):
            event = self._events.get(timeout=_TICK_SECONDS)
            while True:
                if event is None:
                    self._next_look = 0
                else:
                    self._under_way.remove(event[0])
                    event[0].run.absorb(*event)
                event = self._events.get_nowait()

    def _settle(self) -> None:
        """Stop what must stop, and only then turn to the database, which may be down."""
        for run in self._held:
            limit = run.row["timeout_seconds"]
            if run.ending is None and limit is not None and run.seconds_worked > limit:
                run.ending = failures.timed_out(limit)
            if run.lost or run.ending:
                run.stop_orders()
        for assignment in self._under_way:
            if assignment.is_extra and assignment.run.seconds_worked > _SHORT_RUN_SECONDS:
                assignment.stopped.set()
        for run in list(self._held):
            if run.lost:
                self._release(run)
            elif run.ending:
                self._ledger.end(run, run.ending)
                self._release(run)
            elif run.input is None:
                self._ledger.load(run)
            elif run.unsaved and time.monotonic() - run.saved_at > _SAVE_SECONDS:
                self._ledger.save_steps(run)
                run.saved_at = time.monotonic()

    def _release(self, run: HeldRun) -> None:
        run.stop_orders()
        self._held.remove(run)
        self._next_look = 0

    def _claim(self) -> None:
        slots = self._executor.slots()
        if time.monotonic() < self._next_look or not slots or len(self._held) >= slots + _RUNS_BEYOND_SLOTS:
            return
        is_idle = len(self._held) < slots and len(self._under_way) < slots
        run = self._ledger.claim(0 if is_idle else _PATIENCE_SECONDS, [run.lease.run_id for run in self._held])
        if run is None:
            self._next_look = time.monotonic() + _TICK_SECONDS
            return
        self._held.append(run)
        self._events.put(None)
        if run.row["lapses"] >= self._settings.max_attempts:
            run.ending = failures.workers_lost(run.row["lapses"])
        else:
            self._ledger.load(run)

    def _dispatch(self) -> None:
        slots, now = self._executor.slots(), time.monotonic()
        while sum(not assignment.is_extra for assignment in self._under_way) < slots:
            if not (ready := [run for run in self._held if run.has_work and not run.lost]):
                return
            self._start(min(ready, key=lambda run: (len(run.assignments), run.served_at)), slots, is_extra=False)

        waiting = [run for run in self._held if run.has_work and not run.lost and not run.assignments]
        short = [
            run
            for run in waiting
            if run.seconds_worked < _SHORT_RUN_SECONDS and now - run.claimed_at > _PATIENCE_SECONDS
        ]
        if slots and short and not any(assignment.is_extra for assignment in self._under_way):
            self._start(min(short, key=lambda run: run.seconds_worked), slots, is_extra=True)
        for run in waiting:
            if run not in short and now - run.claimed_at > _TURN_SECONDS:
                self._ledger.hand_back(run)
                self._release(run)

    def _start(self, run: HeldRun, slots: int, is_extra: bool) -> None:
        assert run.input is not None
        self._under_way.add(assignment := run.assign(slots, is_extra))
        self._threads.submit(self._perform, run.input, assignment)

    def _perform(self, run: RunInput, assignment: Assignment) -> None:
        try:
            report = self._executor.perform(run, assignment.order, assignment.stopped.is_set)
        except Exception as error:
            # No child could be started, say. The order is given again until the run's time is up.
            monitoring.log_fault("executor_fault", error, run_id=run.run_id)
            assignment.stopped.wait(1)
            report = Report()
        self._events.put((assignment, report))

    def _shut_down(self) -> None:
        for assignment in self._under_way:
            assignment.stopped.set()
        self._threads.shutdown()
        self._absorb_events()
        with suppress(DatabaseUnavailable):  # the leases then run out by themselves
            for run in self._held:
                if run.ending:
                    self._ledger.end(run, run.ending)
                else:
                    self._ledger.hand_back(run)
        self._executor.close()
