"""Where a history's points differ from its reference runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalserve_service.runs.history_schemas import Change, HistoryPoint
from evalserve_service.statistics.changes import FEWEST_RUNS, Point, Scale, Usual
from evalserve_service.statistics.metric_type import MetricType

RUNS_IN_A_ROW = 20  # a model's point follows another if that is no more runs back than this
_CHANGES: dict[str, tuple[Change, ...]] = {
    "higher": ("worse", "none", "better"),
    "lower": ("better", "none", "worse"),
    "none": ("lower", "none", "higher"),
}
_OF_SHARES = Scale((0, 1))
_MORE_UNSCORED = 0.01  # a run may lack this share of its outputs, beyond twice the most that a reference run lacks


@dataclass(frozen=True)
class Reading:
    position: int  # of its run
    point: HistoryPoint
    std_error: float | None
    headline: Mapping[str, Any]

    def on(self, scale: Scale) -> Point:
        return scale.point(self.point.value or 0.0, self.std_error, self.point.ci)

    @property
    def is_a_share(self) -> bool:
        return 0 <= (self.point.value or 0.0) <= 1

    @property
    def unscored_share(self) -> float | None:
        """Runs from before format 0004 do not know it."""
        n: int | None = self.headline.get("n_dropped_with_label")
        return None if n is None else n / (n + int(self.headline["n"]))


class _Reference:
    def __init__(self, readings: Sequence[Reading], metrics: Sequence[MetricType]) -> None:
        self._readings, self._metric = readings, metrics[0]
        self._scale = Scale((min(each.bounds[0] for each in metrics), max(each.bounds[1] for each in metrics)))
        # Grades have no declared range, but a pass rate varies less the nearer it lies to 0 or 1.
        self._has_shares = self._metric.direction_is_asked and all(each.is_a_share for each in readings)
        self._unscored = max((each.unscored_share for each in readings if each.unscored_share is not None), default=1)
        self._usual: dict[Scale, Usual] = {}

    def mark(self, latest: Sequence[Reading]) -> None:
        """The last of these, which follow each other."""
        scale = _OF_SHARES if self._has_shares and all(each.is_a_share for each in latest) else self._scale
        if scale not in self._usual:
            self._usual[scale] = Usual.of([each.on(scale) for each in self._readings])
        usual, now = self._usual[scale], latest[-1]
        now.point.expected = list(map(scale.back, usual.band(now.on(scale))))
        changes = _CHANGES[self._metric.directed(now.headline.get("better")).direction]
        change = changes[usual.shift([each.on(scale) for each in latest]) + 1]
        if change in ("none", "better") and (share := now.unscored_share or 0) > 2 * self._unscored + _MORE_UNSCORED:
            now.point.reason = (
                f"{share:.1%} of this run's rows have no output, which is far more than in any reference run. The "
                "rows that are left may be the easier ones."
            )
        else:
            now.point.change = change


def mark_changes(readings: Iterable[Reading], reference: Iterable[Reading], metrics: Sequence[MetricType]) -> None:
    """`metrics` has one for each task with a metric of the history's name."""
    by_model: dict[str, list[Reading]] = defaultdict(list)
    for each in (each for each in reference if each.point.value is not None):
        by_model[each.point.model].append(each)
    references = {model: _Reference(own, metrics) for model, own in by_model.items() if len(own) >= FEWEST_RUNS}
    last: dict[str, list[Reading]] = defaultdict(list)
    for now in (each for each in readings if each.point.value is not None):
        if (model := now.point.model) in references:
            last[model] = [*last[model][-2:], now]
            references[model].mark([each for each in last[model] if now.position - each.position <= RUNS_IN_A_ROW])
        else:
            now.point.reason = (
                f"Detecting a change needs {FEWEST_RUNS} runs of this model up to reference_until; there are "
                f"{len(by_model[model])}."
            )
