"""A model on one slice against the same model on other rows."""

from dataclasses import dataclass
from functools import cached_property

from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.metrics.intervals import Bounds
from evalserve_service.metrics.paired import holm
from evalserve_service.metrics.unpaired import Side, difference_interval, p_value, ratio_interval
from evalserve_service.schemas.questions import Contrast
from evalserve_service.schemas.results import ContrastResult, Metric

_NO_RATIO = "A ratio needs a reference that is surely above 0, and a slice that is surely not below."


@dataclass
class Gap:
    part: Evidence
    reference: Evidence
    metric: str
    for_gate: bool = False

    @cached_property
    def _estimates(self) -> tuple[Metric, Metric]:
        return self.part.metric(self.metric), self.reference.metric(self.metric)

    @cached_property
    def _correlation(self) -> float:
        return self.part.correlation(self.reference, self.metric)

    def value(self, kind: str) -> float | None:
        ours, theirs = (each.value for each in self._estimates)
        if ours is None or theirs is None:
            return None
        return ours - theirs if kind == "difference" else ours / theirs if theirs > 0 and ours >= 0 else None

    def interval(self, kind: str, confidence: float | None = None) -> Bounds | None:
        """By default at the request's confidence."""
        sides = []
        for evidence, found in zip((self.part, self.reference), self._estimates, strict=True):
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
        for whose, found in zip(("slice", "reference"), self._estimates, strict=True):
            if found.ci is None:
                return f"In the {whose}: {found.reason}"
        return None if self.interval(kind) else _NO_RATIO


def contrast_result(asked: Contrast, value: str, gap: Gap) -> ContrastResult:
    difference, ci, ratio_ci = gap.value("difference"), gap.interval("difference"), gap.interval("ratio")
    is_tested = difference is not None and ci is not None
    return ContrastResult(
        by=asked.by,
        value=value,
        metric=asked.metric,
        reference=asked.reference and list(map(str, asked.reference)),
        difference=difference,
        ci=ci and list(ci),
        ratio=gap.value("ratio"),
        ratio_ci=ratio_ci and list(ratio_ci),
        p_value=p_value(difference or 0, lambda level: gap.interval("difference", level)) if is_tested else None,
        reason=gap.reason("ratio"),
    )


def adjusted(family: list[ContrastResult]) -> list[ContrastResult]:
    """Two values against each other are one test, told twice."""
    is_one_test = len(family) == 2 and family[0].reference is None
    p_values = [each.p_value for each in family]
    for each, p_adjusted in zip(family, p_values if is_one_test else holm(p_values), strict=True):
        each.p_adjusted = p_adjusted
    return family
