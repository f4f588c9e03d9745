"""Warnings about the data, whatever the models."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalserve_service.errors import listed, quoted
from evalserve_service.evaluation.warnings import data_warnings
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.inputs import Output
from evalserve_service.models.encoding import MOST_LEVELS
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.validation.data import Data
from evalserve_service.validation.leakage import giveaways
from evalserve_service.validation.splits import OuterSplits, Split, bootstrap_split

_FEWEST_ROWS = 20
_DISTINCT_SHARE = 0.95
_DUPLICATE_SHARE = 0.05
_COARSE_VALUES = 15
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|key|index|idx|row|no|nr|number|serial)$)|[a-z](Id|ID)$")


def data_findings(data: Data, splits: OuterSplits | None) -> list[ResultWarning]:
    found = [
        ResultWarning(
            code="target_leakage",
            message=f"The feature {quoted(feature)} alone {evidence}. If it will not be known at the time of "
            "prediction, or comes from how the data were collected, put it in exclude.",
        )
        for feature, evidence in giveaways(data)
    ]
    found += _column_findings(data)
    found += _duplicate_findings(data, splits.of_repeat(0) if splits else [bootstrap_split(data, 0)])
    is_tested = np.full(data.n, not splits)
    for split in splits or ():
        is_tested[split.test] = True
        if split.fold == 0 and is_tested.all():
            break
    tested = data.plan.task.predictions(data.truth.take(np.flatnonzero(is_tested)), Output())
    for warning in data_warnings(tested, data.plan.target.classes):
        if warning.code == "negative_weights":
            users = [model.name for model in data.plan.models if model.entry.negative_weights == "used"]
            warning.message += f" In a fit they count as 0{f', except for {listed(users)}' if users else ''}."
        # Rounds give no intervals to distrust.
        if splits or warning.code != "few_events":
            found.append(warning)
    return found


def _is_identifier(name: str, values: pl.Series) -> bool:
    """Nearly all different, and either text, or whole numbers that count rows or are named as ids are."""
    known = values.drop_nulls()
    if len(known) < _FEWEST_ROWS:
        return False
    if values.dtype != pl.String:
        numbers = known.to_numpy()
        if not np.array_equal(numbers, numbers.round()):
            return False
        if np.ptp(numbers) > 2 * len(numbers) and not _ID_NAME.search(name):
            return False
    return known.n_unique() >= _DISTINCT_SHARE * len(known)


def _column_findings(data: Data) -> Iterator[ResultWarning]:
    for column, (name, values) in enumerate(zip(data.plan.features, data.features, strict=True)):
        if _is_identifier(name, values):
            message = f"The feature {quoted(name)} has its own value in (almost) every row, as an id does. Exclude it."
            yield ResultWarning(code="identifier_feature", message=message)
        elif len(data.levels.get(column, ())) > MOST_LEVELS:
            message = (
                f"The feature {quoted(name)} has {len(data.levels[column]):,} levels. "
                f"Only the {MOST_LEVELS} commonest in the training rows are told apart."
            )
            yield ResultWarning(code="rare_levels_merged", message=message)


def _share_seen(x: Floats, splits: Sequence[Split]) -> float:
    """The share of test rows that have a twin among their training rows."""
    hashes = pl.from_numpy(x + 0.0, orient="row").hash_rows().to_numpy()
    distinct, kinds = np.unique(hashes, return_inverse=True)
    if len(distinct) == len(x):
        return 0.0
    twins = sum(np.count_nonzero(np.isin(kinds[split.test], kinds[split.train], kind="table")) for split in splits)
    return float(twins / max(sum(len(split.test) for split in splits), 1))


def _repeats_by_chance(rows: Floats, share: float, splits: Sequence[Split]) -> bool:
    """Chance repeats survive a shuffle of each column. Where coarse columns go together they do not, but then
    many other rows differ in just one column."""
    random = np.random.default_rng(0)
    if _share_seen(random.permuted(rows, axis=0), splits) >= share / 10:
        return True
    if any(len(np.unique(column)) > _COARSE_VALUES for column in rows.T):
        return False
    columns = random.permutation(rows.shape[1])[:5]
    near = sorted(_share_seen(np.delete(rows, column, axis=1), splits) - share for column in columns)
    return near[(len(near) - 1) // 2] >= share / 20


def _duplicate_findings(data: Data, splits: Sequence[Split]) -> Iterator[ResultWarning]:
    rows = np.column_stack([data.x, data.y])
    share = _share_seen(rows, splits) if data.features else 0
    if share >= _DUPLICATE_SHARE and not _repeats_by_chance(rows, share, splits):
        message = (
            f"{share:.0%} of the test rows are also training rows, in all features and the target, which flatters "
            "a model that memorises. Remove the copies, or tie them together with groups."
        )
        yield ResultWarning(code="duplicate_rows", message=message)
