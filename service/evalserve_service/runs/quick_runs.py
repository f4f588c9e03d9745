"""Computing a run within its request."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import polars as pl

from evalserve_service.evaluation.provenance import table_sha256
from evalserve_service.evaluation.work import Plan
from evalserve_service.kinds import KINDS
from evalserve_service.runs.store.packed_tables import pack_in_parts
from evalserve_service.runs.store.packing import PackedResult, pack_result
from evalserve_service.statistics.budget import budget
from evalserve_service.tables.table import Table

Value = TypeVar("Value")

# Below this a second thread costs more than it saves.
_CELLS_WORTH_A_THREAD = 100_000
helpers = ThreadPoolExecutor(thread_name_prefix="packing")


def beside(compute: Callable[[pl.DataFrame], Value], frame: pl.DataFrame) -> Callable[[], Value]:
    """Start `compute` on another core if the table is large. Call what is returned for its value."""
    if frame.height * frame.width < _CELLS_WORTH_A_THREAD:
        return partial(compute, frame)
    # Two threads on one frame can deadlock between its lock and the GIL. A clone shares the data but not the lock.
    return helpers.submit(compute, frame.clone()).result


def computed(kind_name: str, plan: Plan, frame: pl.DataFrame, within: tuple[float, int]) -> tuple[PackedResult, str]:
    """The result, and the table's checksum. Raises `OverBudget`."""
    kind, table, digest = KINDS[kind_name], Table.of(frame), beside(table_sha256, frame)
    # A quick run's predictions are the table that it was given, which can be packed while it is computed.
    packed_table = beside(pack_in_parts, frame) if plan.options.store_predictions else None
    with budget(*within):
        finished = kind.job(plan, table).do_all()
    is_same = finished.predictions and finished.predictions.table is table
    headline = kind.headline_of(finished.result, plan)
    return pack_result(finished, headline, packed_table() if packed_table and is_same else None), digest()
