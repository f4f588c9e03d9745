"""Sorting a column that lies in parts: by sending its rows to ranges of the scores, and sorting each range.

The edges come from a sample, as in samplesort (Frazer and McKellar 1970). Each file has a batch for each of its
readers, so that a reader fetches only its own.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.compiling import FLOATS, kernel
from evalserve_service.statistics.sorting import falling

# A range's size then has a standard deviation of 7%.
SAMPLED_PER_RANGE = 200

Columns = dict[str, NDArray[Any]]


@kernel(FLOATS, FLOATS)
def _by_range(scores: Floats, edges: Floats) -> tuple[Ints, Ints]:
    """The rows by their ranges, from the top, and where each range starts. An edge is in the range above it."""
    ranges, starts = np.zeros(len(scores), np.uint32), np.zeros(len(edges) + 2, np.int64)
    for start in range(0, len(scores), 1024):
        # A binary search for a block of rows at once, so that it is vectorised and has no branch to mispredict.
        block, reached, left = scores[start : start + 1024], ranges[start : start + 1024], len(edges) + 1
        while left > 1:
            half = np.uint32(left // 2)
            upper = edges[half - 1 :]
            for i in range(len(block)):
                reached[i] += half * np.uint32(upper[reached[i]] <= block[i])
            left -= left // 2
        for i in range(len(block)):
            reached[i] = len(edges) - reached[i]
            starts[reached[i] + np.uint32(1)] += 1
    starts = starts.cumsum()
    order, free = np.empty(len(scores), np.int64), starts.copy()
    for i in range(len(scores)):
        order[np.uint64(free[ranges[i]])] = i
        free[ranges[i]] += 1
    return order, starts


def _digest(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


def sample_of(scores: Floats, part: int, range_rows: int) -> Floats:
    """Rows of a score and its part."""
    rng = np.random.default_rng(max(part, 0))
    count = rng.binomial(len(scores), min(SAMPLED_PER_RANGE / range_rows, 1))
    return np.column_stack([scores[rng.integers(max(len(scores), 1), size=count)], np.full(count, part)])


def edges_of(sample: Floats) -> Floats:
    """Rows of a score and a part: from that part on, the score lies above the edge.

    So the rows of a frequent score are shared out by their parts, among ranges that hold no other score.
    """
    sample = sample[np.lexsort(sample.T[::-1])]
    cuts = sample[SAMPLED_PER_RANGE::SAMPLED_PER_RANGE].copy()
    scores = np.ascontiguousarray(sample[:, 0])
    counts = np.searchsorted(scores, cuts[:, 0], "right") - np.searchsorted(scores, cuts[:, 0])
    is_frequent = counts > SAMPLED_PER_RANGE // 4
    cuts[~is_frequent, 1] = 0
    around = np.append(cuts[is_frequent, 0], np.nextafter(cuts[is_frequent, 0], np.inf))
    return np.unique(np.vstack([cuts, np.column_stack([around, np.zeros(len(around))])]) + 0.0, axis=0)


@dataclass(frozen=True)
class Ranges:
    """Of one column."""

    scratch: Scratch
    column: str
    edges: Floats
    n_parts: int

    def __len__(self) -> int:
        return len(self.edges) + 1

    def _name(self, *steps: object) -> str:
        return "/".join(map(str, (f"column-{_digest(self.column):x}", *steps)))

    def order_of(self, scores: Floats, part: int) -> tuple[Ints, Ints]:
        values, from_part = self.edges.T
        edges = np.where(from_part <= part, values, np.nextafter(values, np.inf))
        return _by_range(np.ascontiguousarray(scores), edges)

    def send(self, part: int, scores: Floats, positive: Bools, carried: Columns) -> None:
        order, starts = self.order_of(scores, part)
        columns: Columns = {"score": scores, "positive": positive.view(np.uint8), **carried}
        rows = pa.record_batch({name: values.take(order) for name, values in columns.items()})
        batches = (rows[first:stop] for first, stop in pairwise(starts.tolist()))
        self.scratch.write_batches(self._name("sent", part), rows.schema, batches)

    def _batches_for(self, reader: int, n_writers: int, *folder: object) -> Iterator[pa.RecordBatch]:
        def read(writer: int) -> pa.RecordBatch:
            return self.scratch.read_batch(self._name(*folder, writer), reader)

        return self.scratch.each(read, range(n_writers))

    def _sort(self, number: int, keep_order: bool) -> None:
        batches = list(self._batches_for(number, self.n_parts, "sent"))
        starts = np.cumsum([0, *map(len, batches)]).tolist()
        columns = _as_arrays(pa.concat_batches(batches))
        del batches
        keep_order = keep_order or len(columns) > 2
        scores, positive, order = falling(columns.pop("score"), columns.pop("positive").view(bool))
        columns = {name: values[order] for name, values in columns.items()}
        columns |= {"score": scores, "positive": positive.view(np.uint8)}
        rows = pa.record_batch(
            columns | ({"order": order.astype(np.uint32)} if keep_order else {}),
            metadata={"starts": json.dumps(starts)},
        )
        self.scratch.write_batches(self._name("sorted", number), rows.schema, [rows])

    def sorted(self, number: int, keep_order: bool) -> "SortedRange":
        if not self.scratch.has(name := self._name("sorted", number)):
            self._sort(number, keep_order)
        rows = self.scratch.read_batch(name)
        return SortedRange(_as_arrays(rows), np.array(json.loads(rows.schema.metadata[b"starts"])))

    def forget_sent(self) -> None:
        """Once all ranges are sorted."""
        self.scratch.remove(self._name("sent"))

    def send_back(self, in_pass: int, number: int, by_part: Mapping[str, list[Floats]]) -> None:
        """For each name, the numbers that go to each part."""
        schema = pa.schema({"name": pa.int64(), "values": pa.large_list(pa.float64())})
        digests = {name: _digest(name) for name in by_part}

        def batch(part: int) -> pa.RecordBatch:
            own = {digests[name]: pieces[part] for name, pieces in by_part.items() if len(pieces[part])}
            offsets = np.cumsum([0, *map(len, own.values())])
            values = pa.LargeListArray.from_arrays(offsets, np.concatenate([np.empty(0), *own.values()]))
            return pa.record_batch([list(own), values], schema)

        self.scratch.write_batches(self._name("back", in_pass, number), schema, map(batch, range(self.n_parts)))

    def sent_back(self, in_pass: int, part: int) -> "SentBack":
        pieces = defaultdict(list)
        for names, values in (batch.columns for batch in self._batches_for(part, len(self), "back", in_pass)):
            for name, each in zip(names.to_pylist(), values, strict=True):
                pieces[name].append(each.values.to_numpy())
        return SentBack(self, part, pieces)


def _as_arrays(rows: pa.RecordBatch) -> Columns:
    return {name: column.to_numpy() for name, column in zip(rows.schema.names, rows.columns, strict=True)}


@dataclass(frozen=True)
class SortedRange:
    columns: Columns  # by falling score; `order` is each row's place in the order in which they came
    starts: Ints  # of each part's rows, in that order

    @cached_property
    def n_rows(self) -> int:
        return len(self.columns["score"])

    def by_part(self, rows: Ints | None, values: Floats) -> list[Floats]:
        """`values` of these rows, or of all, in the order in which each part sent them."""
        order = self.columns["order"]
        if rows is None:
            (unsorted := np.empty(len(values)))[order] = values
            return np.split(unsorted, self.starts[1:-1])
        rising = np.argsort(order := order[rows])
        return np.split(values[rising], np.searchsorted(order[rising], self.starts[1:-1]))


@dataclass(frozen=True)
class SentBack:
    ranges: Ranges
    part: int
    pieces: Mapping[int, list[Floats]]

    def of(self, name: str, scores: Floats) -> Floats:
        """The numbers for the rows with these scores. Those rows came to their ranges in this order."""
        values = np.empty(len(scores))
        values[self.ranges.order_of(scores, self.part)[0]] = np.concatenate([np.empty(0), *self.pieces[_digest(name)]])
        return values
