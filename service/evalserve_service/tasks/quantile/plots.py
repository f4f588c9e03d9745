"""A forecast's curve over its levels, and its plots."""

from collections.abc import Iterator, Mapping
from functools import partial

from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Shown, Spec
from evalserve_service.plots.style import UNIT, chart, guide, number, rows_of
from evalserve_service.schemas.base import Answer

_LEVEL = number("level", "Level of the quantile", UNIT)


class ByLevel(Answer):
    """A quantile forecast at each of its levels."""

    level: list[float]
    observed: list[float]
    """The share of actual values at or below the forecast. Ideally it equals the quantile level."""
    lower: list[float]
    """The lower end of the Wilson interval for the observed share."""
    upper: list[float]
    pinball: list[float]


def plots(shown: Shown) -> Iterator[Plot]:
    if levels := shown.curves("by_level"):
        about = (
            "90% of the actual values should lie at or below the forecast for 0.9. Below the diagonal it is too low."
        )
        yield Plot("coverage", "Observed against nominal coverage", about, partial(_coverage, levels))
        about = "The pinball loss at each level. It is naturally largest in the middle."
        yield Plot("loss_by_level", "Loss by level", about, partial(_losses, levels))


def _coverage(levels: Mapping[str, ByLevel]) -> Spec:
    y = number("observed", "Share of actual values at or below the forecast", UNIT)
    curves = {
        name: rows_of(level=c.level, observed=c.observed, lower=c.lower, upper=c.upper) for name, c in levels.items()
    }
    layers = [
        guide(rows_of(level=[0, 1], observed=[0, 1]), _LEVEL, y),
        overlay(curves, _LEVEL, y, lower="From", upper="To"),
    ]
    return chart(layers, "Dashed: perfect coverage.", "Band: the interval at each level.")


def _losses(levels: Mapping[str, ByLevel]) -> Spec:
    curves = {name: rows_of(level=curve.level, loss=curve.pinball) for name, curve in levels.items()}
    return chart([overlay(curves, _LEVEL, number("loss", "Pinball loss (lower is better)"))])
