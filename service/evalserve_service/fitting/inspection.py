"""Warnings about the data, whatever the models."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalserve_service.evidence.warnings import data_warnings
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.leakage import giveaways
from evalserve_service.fitting.plan import FitPlan
from evalserve_service.fitting.splits import OuterSplits
from evalserve_service.models.encoding import MOST_LEVELS
from evalserve_service.schemas.errors import listed, quoted
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.rows import Output


def data_findings(data: Data, splits: OuterSplits | None) -> list[ResultWarning]:
    fix = (
        ""
        if data.plan.are_features_named
        else (" If it will be known, name it in features. Until then no gate passes.")
    )
    found = [
        ResultWarning(
            code="target_leakage",
            message=f"The feature {quoted(feature)} alone {evidence}. If it will not be known at the time of "
            f"prediction, or comes from how the data were collected, put it in exclude.{fix}",
        )
        for feature, evidence in giveaways(data)
    ]
    found += _level_findings(data)
    is_tested = np.full(data.n, not splits)
    for split in splits or ():
        is_tested[split.test] = True
        if split.fold == 0 and is_tested.all():
            break
    tested = data.plan.task.predictions(data.truth.take(np.flatnonzero(is_tested)), Output())
    for warning in data_warnings(tested, data.plan.target.classes):
        if warning.code == "negative_weights":
            users = [model.name for model in data.plan.models if model.entry.negative_weights == "used"]
            warning.message += (
                f" In a fit the negative weights count as 0{f', except for {listed(users)}' if users else ''}."
            )
        # Rounds give no intervals to distrust.
        if splits or warning.code != "few_events":
            found.append(warning)
    return found


def _level_findings(data: Data) -> Iterator[ResultWarning]:
    for column, levels in data.levels.items():
        if len(levels) > MOST_LEVELS:
            message = (
                f"The feature {quoted(data.plan.features[column])} has {len(levels):,} levels. Only the {MOST_LEVELS} "
                "most common levels in the training rows are encoded separately."
            )
            yield ResultWarning(code="rare_levels_merged", message=message)


def mark_leaks(layout: Layout, plan: FitPlan, warnings: Sequence[ResultWarning]) -> None:
    """A model that may have seen its target passes no gate, unless the caller has vouched for its features."""
    doubts = (each.message for each in warnings if each.code in ("target_leakage", "data_not_inspected"))
    doubt = None if plan.are_features_named else next(doubts, None)
    learners = {model.name for model in plan.models if model.entry.uses_features}
    for model in layout.models:
        model.doubt = doubt if model.name in learners else None
