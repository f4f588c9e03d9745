"""The worker's side of a multi-pass job: the sequence of its orders, and the copy of a stored dataset."""

from collections.abc import Mapping
from typing import Any

from evalserve_db.database import Database
from evalserve_service.runs.jobs.orders import CountSteps, Finish, Order, Report, RunSteps, Watcher
from evalserve_service.runs.parts.passes import Copy, Pass
from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.runs.store.datasets import DatasetStore
from evalserve_service.runs.store.packed_tables import PartEntry, TableIndex, pack_in_parts, part_name
from evalserve_service.schemas.base import Problem

_MOST_CRASHES_IN_A_ROW = 3


class Passes:
    """The steps' outcomes are in the scratch folder, so nothing here needs to be stored."""

    def __init__(self) -> None:
        self.done, self.total = 0, 0
        self.left: list[int] = []
        self._between: Order | Copy = CountSteps()
        self._crashes = 0

    def next_order(self, count: int) -> Order | Copy:
        """Up to `count` steps or, once a pass has no more, what comes between two."""
        steps, self.left = self.left[:count], self.left[count:]
        return RunSteps(steps, {}) if steps else self._between

    def absorb(self, order: Order | Copy, report: Report) -> Problem | None:
        """A crash, if it is to end the run. A step's process may have been killed through no fault of the step."""
        self.done += len(report.outcomes)
        if isinstance(order, RunSteps):
            self.left[:0] = [step for step in order.steps if step not in report.outcomes]
        elif isinstance(order, Copy):
            self._between = CountSteps()
        elif isinstance(found := report.next_pass, Copy):
            self._between = found
        elif isinstance(found, Pass):
            self.left, self.done, self.total = list(found.steps), found.done, found.total
            self._between = CountSteps() if found.steps else Finish(())
        self._crashes = (0 if report.outcomes else self._crashes) + bool(report.crash)
        return report.crash if self._crashes >= _MOST_CRASHES_IN_A_ROW else None


def copy_dataset(database: Database, row: Mapping[Any, Any], wanted: Copy, scratch: Scratch, watcher: Watcher) -> None:
    """`row` is the run's. The index comes last, and so tells that the copy is whole."""
    table, _ = DatasetStore(database, row["project"], ()).table(row["dataset_id"])
    assert not isinstance(table, bytes)
    entries: list[PartEntry] = []
    for frame in table.read_by_part(wanted.columns, limit=wanted.n_rows):
        if watcher.is_stopped():
            return
        packed = pack_in_parts(frame)
        for entry, content in zip(packed.index.parts, packed.contents, strict=True):
            scratch.write(part_name(Copy.ROWS, len(entries)), content)
            entries.append(entry)
    scratch.write(Copy.INDEX, TableIndex(columns=list(wanted.columns), parts=entries).model_dump_json().encode())
