"""Compares a model's metric on one slice with its metric on other rows."""

from dataclasses import dataclass
from functools import cached_property, partial

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.scope import together
from evalserve_service.statistics.unpaired import Side, difference_interval, ratio_interval

_NO_RATIO = (
    "A ratio needs a reference whose metric is clearly above 0, and a slice whose metric is clearly not below 0."
)


@dataclass
class Gap:
    part: Evidence
    reference: Evidence
    metric: str
    for_gate: bool = False

    @cached_property
    def estimates(self) -> tuple[Metric, Metric]:
        ours, theirs = together(partial(side.metric, self.metric) for side in (self.part, self.reference))
        return ours, theirs

    @cached_property
    def _correlation(self) -> float:
        return self.part.correlation(self.reference, self.metric)

    def value(self, kind: str) -> float | None:
        ours, theirs = (each.value for each in self.estimates)
        if ours is None or theirs is None:
            return None
        return ours - theirs if kind == "difference" else ours / theirs if theirs > 0 and ours >= 0 else None

    def interval(self, kind: str, confidence: float | None = None) -> Bounds | None:
        """By default at the request's confidence."""
        sides = []
        for evidence, found in zip((self.part, self.reference), self.estimates, strict=True):
            ends = found.ci and (evidence.bounds_at(self.metric, confidence) if confidence else found.ci)
            if found.value is None or not ends:
                return None
            sides.append(Side(found.value, ends[0], ends[1]))
        level = confidence or self.part.inference.options.confidence
        if kind == "difference" and (
            paired := self.part.gap_within_groups(self.reference, self.metric, level, self.for_gate)
        ):
            return paired
        return (difference_interval if kind == "difference" else ratio_interval)(sides[0], sides[1], self._correlation)

    def reason(self, kind: str) -> str | None:
        """Why the value or the interval is missing."""
        for whose, found in zip(("slice", "reference"), self.estimates, strict=True):
            if found.ci is None:
                return f"In the {whose}: {found.reason}"
        return None if self.interval(kind) else _NO_RATIO
