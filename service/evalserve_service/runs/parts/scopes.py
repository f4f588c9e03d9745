"""The scopes of a table in parts, and the site at which they run: a part of the rows, a range of scores, or neither."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evalserve_service.runs.parts.ranges import Columns, Ranges, SentBack, SortedRange, edges_of, sample_of
from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.scope import Compute, Key, Merge, NotYet, Scope, Subset, Value

# The sites of one domain hold each row once. This is that of the parts; that of a column's ranges is the column's name.
PARTS = ""

# The work that a pass has yet to finish, by its key: the domains that it needs, each with its rows unless it needs all.
Open = dict[str, dict[str, Subset | None]]


@dataclass
class Run:
    """What all sites of a pass share."""

    scratch: Scratch
    number: int  # of the pass
    n_parts: int
    range_rows: int
    no_rows: pl.DataFrame
    carried: list[str]  # the columns that go along to the ranges
    known: dict[str, Floats]
    open: Open | None = None  # None while the pass is being planned

    def ranges(self, column: str) -> Ranges | None:
        edges = self.known.get(f"edges of {column}")
        return None if edges is None else Ranges(self.scratch, column, edges, self.n_parts)


@dataclass
class Site:
    """Of the rows, `frame` has those of its part, and is empty at any other site."""

    run: Run
    frame: pl.DataFrame
    domain: str | None = None
    place: int = -1
    shares: dict[str, tuple[Merge, Floats]] = field(default_factory=dict)
    wanted: set[tuple[str, Subset | None]] = field(default_factory=set)  # the rows that unknown gathers are of
    open: Open = field(default_factory=dict)
    sends_back: set[str] = field(default_factory=set)  # the columns whose ranges are to
    _range: SortedRange | None = None
    _by_value: dict[str, Mapping[str, Ints]] = field(default_factory=dict)
    _to_send: dict[str, list[Floats]] = field(default_factory=dict)
    _sent_back: dict[tuple[str, int], SentBack] = field(default_factory=dict)

    def sorted_range(self, keep_order: bool = True) -> SortedRange:
        if self._range is None:
            ranges = self.run.ranges(self.domain or PARTS)
            assert ranges is not None
            self._range = ranges.sorted(self.place, keep_order)
        return self._range

    def rows_of(self, subset: Subset) -> Ints:
        """Among those of the part, or of the sorted range."""
        name = subset.column
        codes = self.frame[name].to_physical().to_numpy() if self.domain == PARTS else self.sorted_range().columns[name]
        if name not in self._by_value:
            values = self.run.no_rows[name].dtype.categories.to_list()  # type: ignore[attr-defined]
            rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(values)).cumsum()[:-1])
            self._by_value[name] = dict(zip(values, rows, strict=True))
        return subset.rows(self._by_value[name], len(codes))

    def adds_to(self, wanted: Mapping[str, Subset | None]) -> bool:
        """The first site of a domain answers even from no rows, so that every gather gets a share."""
        if self.domain is None or self.domain not in wanted:
            return False
        return not (self.place and (subset := wanted[self.domain])) or bool(len(self.rows_of(subset)))

    def send_back(self, name: str, subset: Subset | None, values: Floats) -> None:
        self._to_send[name] = self.sorted_range().by_part(self.rows_of(subset) if subset else None, values)

    def sent_back(self, ranges: Ranges, in_pass: int) -> SentBack:
        if (key := (ranges.column, in_pass)) not in self._sent_back:
            self._sent_back[key] = ranges.sent_back(in_pass, self.place)
        return self._sent_back[key]

    def close(self, sends_back: bool) -> None:
        """A range that sends nothing writes its file all the same, so that a missing file is a fault."""
        if ranges := self.run.ranges(self.domain or PARTS):
            self.sorted_range()
            if sends_back:
                ranges.send_back(self.run.number, self.place, self._to_send)


def _note_needs(needs: dict[str, Subset | None], wanted: Iterable[tuple[str, Subset | None]]) -> None:
    for domain, subset in wanted:
        is_one_value = subset and not subset.is_rest and needs.get(domain, subset) == subset
        needs[domain] = subset if is_one_value else None


@dataclass(frozen=True, eq=False)
class PartScope(Scope):
    site: Site
    names: tuple[object, ...] = ()
    subset: Subset | None = None
    domain: str = PARTS
    speaker: int | None = None
    scores: Floats | None = None  # of the part's rows, in the scope of their ranges

    rows: pl.DataFrame | None = None  # those of the part that the scope is of
    is_whole = False

    @property
    def _is_at_hand(self) -> bool:
        return self.site.domain == self.domain

    @property
    def place(self) -> int:  # type: ignore[override]
        return self.speaker if self.speaker is not None else self.site.place if self._is_at_hand else -1

    def _key(self, name: str) -> str:
        subset = self.subset and (self.subset.column, self.subset.values, self.subset.is_rest)
        return repr((self.domain, subset, *self.names, name))

    def of(self, *names: object) -> "PartScope":
        return replace(self, names=self.names + names)

    def within(self, subset: Subset) -> "PartScope":
        return replace(self, subset=subset)

    def over(self, rows: pl.DataFrame) -> "PartScope":
        return replace(self, rows=rows)

    def _to_carry(self) -> Columns:
        """Of the rows that count."""
        assert self.rows is not None
        rows = self.rows.filter(pl.col("weight") != 0) if "weight" in self.rows else self.rows
        return {name: rows[name].to_physical().to_numpy() for name in self.site.run.carried}

    def speaking_for(self, place: int) -> "PartScope":
        return replace(self, speaker=place)

    def gather(self, name: str, compute: Compute, merge: Merge = "sum") -> Floats:
        site, key = self.site, self._key(name)
        if (known := site.run.known.get(key)) is not None:
            return known
        if key not in site.shares:
            # It is computed even from no rows, as what it needs in turn may be gathered at this site.
            with np.errstate(all="ignore"):
                share = np.asarray(compute(), np.float64)
            if self._is_at_hand and self.place == site.place:
                site.shares[key] = merge, share
        site.wanted.add((self.domain, self.subset))
        raise NotYet

    def each(self, keys: Iterable[Key], compute: Callable[[Key], Value]) -> dict[Key, Value]:
        site, found, planned = self.site, dict[Key, Value](), self.site.run.open
        names = {key: self._key(repr(key)) for key in keys}
        is_open = planned is not None and any(name in planned for name in names.values())
        for key, name in names.items():
            if planned is not None and is_open and not site.adds_to(planned.get(name, {})):
                continue
            above, site.wanted = site.wanted, set()
            try:
                found[key] = compute(key)
            except NotYet:
                _note_needs(site.open.setdefault(name, {}), site.wanted)
            site.wanted |= above
        if len(found) < len(names):
            raise NotYet
        return found

    def _send_to_ranges(self, column: str, scores: Floats, positive: Bools) -> None:
        """A slice waits for the question about all rows to do it."""
        site, run, whole = self.site, self.site.run, PartScope(self.site, ("ranked", column))
        if self.subset and whole._key("sent") not in run.known:
            raise NotYet
        if run.ranges(column) is None:
            sample = whole.gather("sample", lambda: sample_of(scores, site.place, run.range_rows), "rows")
            run.known[f"edges of {column}"] = edges_of(sample)
            del run.known[whole._key("sample")]
        ranges = run.ranges(column)
        assert ranges is not None

        def send() -> int:
            if whole._is_at_hand:
                ranges.send(site.place, scores, positive, self._to_carry())
            return 1

        whole.gather("sent", send)

    def ranked(
        self, column: str, scores: Floats, positive: Bools, keep_order: bool
    ) -> tuple[Scope, Floats, Bools, Ints]:
        self._send_to_ranges(column, scores, positive)
        scope = replace(self, domain=column, scores=scores)
        if scope._is_at_hand:
            self.site.sorted_range(keep_order)
        scores, positive = scope._held("score", np.float64), scope._held("positive", np.uint8).view(bool)
        return scope, scores, positive, np.arange(len(scores) if keep_order else 0)

    def _held(self, name: str, dtype: type) -> np.ndarray:
        if not self._is_at_hand:
            return np.empty(0, dtype)
        values = self.site.sorted_range().columns[name]
        return values if self.subset is None else values[self.site.rows_of(self.subset)]

    def carried(self) -> tuple[int, Floats | None, Ints | None]:
        carried = self.site.run.carried
        weights = self._held("weight", np.float64) if "weight" in carried else None
        return len(self._held("positive", np.uint8)), weights, self._held("label", int) if "label" in carried else None

    def to_rows(self, name: str, compute: Callable[[], Floats]) -> Floats:
        site, key = self.site, self._key(name)

        def send() -> int:
            values = compute()
            if self._is_at_hand:
                site.send_back(key, self.subset, values)
            site.sends_back.add(self.domain)
            return site.run.number

        in_pass = int(self.gather(f"{name} sent back", send, "max"))
        if site.domain != PARTS:
            return np.empty(0)
        ranges = site.run.ranges(self.domain)
        assert ranges is not None
        assert self.scores is not None
        return site.sent_back(ranges, in_pass).of(key, self.scores)
