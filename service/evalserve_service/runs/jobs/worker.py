"""The worker: claims runs, shares the executor's slots among them, and stores what comes back.

One thread makes all decisions. Each order under way blocks a thread of its own, and one more renews the leases.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_db.queue import Wanted
from evalserve_service.runs import monitoring
from evalserve_service.runs.jobs import failures
from evalserve_service.runs.jobs.executor import Executor
from evalserve_service.runs.jobs.held_run import Assignment, HeldRun
from evalserve_service.runs.jobs.ledger import Ledger, RunGone
from evalserve_service.runs.jobs.orders import Report, RunInput
from evalserve_service.runs.jobs.passes import copy_dataset
from evalserve_service.runs.parts.passes import Copy
from evalserve_service.runs.signals import QUEUE, SCRATCH, Signals
from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.errors import ServiceError
from evalserve_service.settings import Settings

_TICK_SECONDS = 0.1
_LOOK_SECONDS = 0.2  # for runs that no signal tells of: from another process on SQLite, or with a lapsed lease
_SAVE_SECONDS = 0.25
_RETRY_SECONDS = 0.5
# A renewal also tells whether the run is still wanted, so this bounds how long a cancelled fit goes on.
_RENEW_SECONDS = 0.4
# A busy worker leaves a run to idle workers for this long. An order that has taken longer may not end soon.
_PATIENCE_SECONDS = 1
# Each new run gets this long beyond the slots, however many others wait, to show whether it is a quick one.
_TRIAL_SECONDS = 2
# A run that is past its trial, waits for a slot, and has been held this long, goes to the back of the queue.
_TURN_SECONDS = 10
_RUNS_BEYOND_SLOTS = 3
_NEW_RUNS_BEYOND_SLOTS = 10
_MOST_THREADS = 4096


@contextmanager
def _outliving_errors(stopping: threading.Event) -> Iterator[None]:
    """Nothing is dropped on an error: outcomes stay in memory until they can be stored."""
    try:
        yield
    except DatabaseUnavailable as error:
        monitoring.log("database_unavailable", logging.WARNING, cause=str(error))
        stopping.wait(_RETRY_SECONDS)
    except Exception as error:
        monitoring.log_fault("worker_fault", error)
        stopping.wait(_RETRY_SECONDS)


def _is_brief(run: HeldRun) -> bool:
    return run.seconds_worked < _TRIAL_SECONDS or run.is_finishing


class Worker:
    def __init__(self, database: Database, signals: Signals, settings: Settings, executor: Executor) -> None:
        self._ledger = Ledger(database, signals, settings)
        self._database = database
        self._signals = signals
        self._settings = settings
        self._executor = executor
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="order")
        self._events: SimpleQueue[tuple[Assignment, Report] | None] = SimpleQueue()  # None: look at the queue
        self._held: list[HeldRun] = []
        self._under_way: set[Assignment] = set()
        self._next_look = 0.0
        self._last_project = ""
        self._served_at: dict[str, float] = defaultdict(float)  # by project

    def run(self, stopping: threading.Event) -> None:
        threading.Thread(target=self._keep_leases, args=(stopping,), name="leases", daemon=True).start()
        with self._signals.listening(QUEUE, lambda: self._events.put(None)):
            while not stopping.is_set():
                with _outliving_errors(stopping):
                    self._absorb_events()
                    self._stop_unwanted_orders()
                    self._dispatch()  # before the database, so that no core waits for a commit
                    for run in list(self._held):
                        self._settle(run)
                    self._claim()
        self._shut_down()

    def _keep_leases(self, stopping: threading.Event) -> None:
        while not stopping.wait(min(_RENEW_SECONDS, self._settings.lease_seconds / 4)):
            with _outliving_errors(stopping):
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

    def _stop_unwanted_orders(self) -> None:
        for run in self._held:
            limit = run.row["timeout_seconds"]
            if run.ending is None and limit is not None and run.seconds_worked > limit:
                run.ending = failures.timed_out(limit)
            if run.lost or run.ending:
                run.stop_orders()

    def _settle(self, run: HeldRun) -> None:
        """Bring the database up to date with this run. What goes wrong with it must not hold up the others."""
        if time.monotonic() < run.paused_until and not run.lost:
            return
        try:
            if run.lost:
                self._release(run)
            elif run.ending:
                self._ledger.end(run, run.ending)
                self._release(run)
            elif run.input is None:
                self._ledger.load(run)
            elif run.is_clogged or (run.unsaved and time.monotonic() - run.saved_at > _SAVE_SECONDS):
                self._ledger.save_steps(run)
                run.saved_at = time.monotonic()
        except DatabaseUnavailable as error:
            monitoring.log("database_unavailable", logging.WARNING, cause=str(error))
            run.pause()
        except ServiceError as error:
            run.ending = failures.from_exception(error)
        except Exception as error:
            monitoring.log_fault("worker_fault", error, run_id=run.lease.run_id)
            run.lost = isinstance(run.ending, Problem)  # not even its failure can be stored, so its lease may lapse
            run.ending = failures.from_exception(error)

    def _release(self, run: HeldRun) -> None:
        run.stop_orders()
        self._held.remove(run)
        if run.input is not None:
            self._executor.forget(run.input)
        if run.passes:
            self._signals.send(SCRATCH)
        self._next_look = 0

    def _claim(self) -> None:
        slots = self._executor.slots()
        beyond = len(self._held) - slots
        most = _RUNS_BEYOND_SLOTS if any(map(_is_brief, self._held)) else _NEW_RUNS_BEYOND_SLOTS
        if time.monotonic() < self._next_look or not slots:
            return
        # However full the worker is, it takes a run of a project of which it holds none.
        had_their_turn = {run.project for run in self._held} if beyond >= most else set()
        is_idle = beyond < 0 and len(self._under_way) < slots
        skip = [run.lease.run_id for run in self._held]
        only_new = beyond >= _RUNS_BEYOND_SLOTS and not had_their_turn
        wanted = Wanted(0 if is_idle else _PATIENCE_SECONDS, skip, only_new, self._last_project, list(had_their_turn))
        run = self._ledger.claim(wanted)
        if run is None:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            return
        self._held.append(run)
        self._last_project = run.project
        self._events.put(None)
        if run.row["lapses"] >= self._settings.max_attempts:
            run.ending = failures.workers_lost(run.row["lapses"])
        self._settle(run)

    def _dispatch(self) -> None:
        """Projects take turns at the slots, and so do a project's runs."""
        slots = self._executor.slots()
        while sum(not assignment.is_extra for assignment in self._under_way) < slots:
            if not (ready := [run for run in self._held if run.has_work]):
                return
            self._start(
                min(ready, key=lambda run: (self._turn_of(run), len(run.assignments), run.served_at)),
                slots,
                is_extra=False,
            )
        if waiting := self._waiting():
            self._offer_extra_slot(
                min(waiting, key=lambda run: (not _is_brief(run), self._turn_of(run), run.seconds_worked)), slots
            )
        for run in self._waiting():
            if not (slots and _is_brief(run)) and time.monotonic() - run.claimed_at > _TURN_SECONDS:
                self._ledger.hand_back(run)
                self._release(run)

    def _turn_of(self, run: HeldRun) -> tuple[int, float]:
        """The project with the fewest orders under way, and then the longest wait, goes first."""
        return sum(each.run.project == run.project for each in self._under_way), self._served_at[run.project]

    def _waiting(self) -> list[HeldRun]:
        return [run for run in self._held if run.has_work and not run.assignments]

    def _offer_extra_slot(self, run: HeldRun, slots: int) -> None:
        """A fit cannot be paused and may take hours. While such fits fill the slots, the shortest run gets one more."""
        regular = [each for each in self._under_way if not each.is_extra]
        if not regular or any(time.monotonic() - each.began < _PATIENCE_SECONDS for each in regular):
            return
        if (extra := next((each for each in self._under_way if each.is_extra), None)) is None:
            self._start(run, slots, is_extra=True)
        elif not extra.run.is_finishing and extra.run.seconds_worked > _TRIAL_SECONDS + 4 * run.seconds_worked:
            extra.stopped.set()

    def _start(self, run: HeldRun, slots: int, is_extra: bool) -> None:
        assert run.input is not None
        self._served_at[run.project] = time.monotonic()
        self._under_way.add(assignment := run.assign(slots, is_extra))
        self._threads.submit(self._perform, run.input, assignment)

    def _perform(self, run: RunInput, assignment: Assignment) -> None:
        try:
            if isinstance(assignment.order, Copy):
                assert run.workspace is not None
                copy_dataset(self._database, assignment.run.row, assignment.order, run.workspace.scratch, assignment)
                report = Report()
            else:
                report = self._executor.perform(run, assignment.order, assignment)
        except ServiceError as error:
            report = failures.report_of(error, failures.from_exception(error))
        except (DatabaseUnavailable, RunGone):
            assignment.stopped.wait(_RETRY_SECONDS)
            report = Report()
        except Exception as error:  # no child could be started, say
            monitoring.log_fault("executor_fault", error, run_id=run.run_id)
            report = Report(outage=failures.not_started(error))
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
