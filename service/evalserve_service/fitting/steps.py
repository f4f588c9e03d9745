"""How a run is cut into steps. A step serves one model, so that a crash takes no other model with it."""

import math
from dataclasses import dataclass
from typing import Literal

from evalserve_service.fitting.plan import FitPlan, ModelPlan
from evalserve_service.fitting.trials import sharing_groups

# Each step of a bias-variance decomposition stores sums for all rows, so it has few.
ROUND_BATCHES = 8

# A step costs a message and a database write, so quick fits are batched up to about this many small ones.
_SMALL_FITS_PER_STEP = 12
_CELLS_OF_A_SMALL_FIT = 50_000
_FEWEST_STEPS = 4


@dataclass(frozen=True)
class Step:
    """Only fits on the splits count towards a run's fits."""

    kind: Literal["fit", "baseline", "explain", "inspect"]
    model: int = 0
    variants: tuple[int, ...] = (0,)
    splits: range = range(0)
    fits: int = 0


def _batch_size(plan: FitPlan, model: ModelPlan, n_variants: int, are_slow: bool) -> int:
    if plan.rule is None:
        return math.ceil(plan.n_splits / ROUND_BATCHES)
    if not model.entry.is_quick or are_slow:
        return 1
    cost = model.fits_per_split * n_variants * max(1, plan.n * plan.width / _CELLS_OF_A_SMALL_FIT)
    size = max(1, min(int(_SMALL_FITS_PER_STEP / cost), plan.n_splits // _FEWEST_STEPS))
    # Equal steps, and an even number of them, leave no core idle at the end.
    return math.ceil(plan.n_splits / (2 * math.ceil(plan.n_splits / size / 2)))


def fit_steps(plan: FitPlan, are_slow: bool = False) -> list[Step]:
    """Split by split, so that a process often meets the same fold again for the next model.

    Fits that `are_slow` whatever their model, as more is done with each, get a step each.
    """
    steps = []
    for number, model in enumerate(plan.models):
        settings = [model.params | variant for variant in plan.variants]
        groups = [[position] for position in range(len(settings))]
        if any(plan.variants) and not model.grid:
            groups = sharing_groups(model, settings)
        for group in groups:
            size = _batch_size(plan, model, len(group), are_slow)
            for start in range(0, plan.n_splits, size):
                splits = range(start, min(start + size, plan.n_splits))
                steps.append(Step("fit", number, tuple(group), splits, len(group) * len(splits) * model.fits_per_split))
    return sorted(steps, key=lambda step: step.splits.start)
