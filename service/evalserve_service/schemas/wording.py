"""How numbers and names are written for a reader."""

import json
import math
import re
from collections.abc import Sequence
from datetime import datetime

from evalserve_service.schemas.models import ParamValue

_ROUNDING = 1e-12  # what a long sum may be off by


def rounded(value: float) -> str:
    """About three digits, but never so few that a value short of 0 or 1 reads as exactly that."""
    size = abs(value)
    if 0.9995 <= size < 1 - _ROUNDING:
        return next(text for digits in range(4, 18) if abs(float(text := f"{value:.{digits}f}")) < 1)
    if size == 0 or 0.01 <= size < 10:
        return f"{value + 0:.3f}"
    if 1000 <= size < 1e12:
        return f"{value:,.0f}"
    return f"{value:.4g}" if size >= 10 else f"{value:.2g}"


def exact(value: float) -> str:
    """For a bound or a threshold, which a reader may copy."""
    return repr(value).removesuffix(".0")


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def count(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) else rounded(value)


def p_value(value: float) -> str:
    return "< 0.0001" if value < 0.0001 else f"{value:.2g}"


def value_text(value: ParamValue) -> str:
    """A parameter's value as a request would give it."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value)


def words(name: str) -> str:
    return name.replace("_", " ")


def capitalized(text: str) -> str:
    """A first word that has a capital already, such as nDCG, stays as it is."""
    return text if not text.partition(" ")[0].islower() else text[:1].upper() + text[1:]


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) (?=[A-Z])", text)


def moment(at: datetime) -> str:
    """In UTC, so that it is the same day for every reader and on every page."""
    return at.date().isoformat() + (f" {at:%H:%M} UTC" if at.hour or at.minute else "")


def rule(name: str, value: float | None) -> str:
    return words(name) if value is None else f"{words(name)} {exact(value)}"


def against(reference: Sequence[object] | None) -> str:
    return " + ".join(map(str, reference)) if reference else "all other rows"


def finding(difference: float | None, p_adjusted: float | None, confidence: float) -> str:
    """By the adjusted p alone: an interval allows for no other pair or slice."""
    if difference == 0:
        return "a tie"
    if p_adjusted is None:
        return "not tested"
    return "more than chance" if p_adjusted <= 1 - confidence else "may be chance"


def with_interval(value: float, ci: Sequence[float] | None, bound: float | None = None) -> str:
    """To the digit that the interval supports. More are kept where one would read as `bound`, or the value as 1."""
    if not ci or not (half := (ci[1] - ci[0]) / 2) > 0:
        return rounded(value)
    numbers = value, *ci
    places = max(math.ceil(math.log10(2) - math.log10(half)), 1 - math.floor(math.log10(max(map(abs, numbers)))))
    apart = [(value, 1), *((each, bound) for each in numbers if bound is not None)]
    while places < 15 and any(round(each, places) == at and abs(each - at) > _ROUNDING * abs(at) for each, at in apart):
        places += 1
    is_extreme = not -9 < places < 9
    if places <= 0 and not is_extreme:  # a lopsided interval must not round its small numbers away
        texts = [rounded(each) if abs(each) < 10 ** (1 - places) else f"{round(each, places):,.0f}" for each in numbers]
    else:
        texts = [f"{each:.3g}" if is_extreme else f"{round(each, places) + 0:,.{places}f}" for each in numbers]
    return "{} ({} to {})".format(*texts)


def in_a_row(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and 4 more"."""
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
