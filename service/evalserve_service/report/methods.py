"""The methods behind a result's intervals and tests, for a reader who has only the report."""

from collections.abc import Iterator
from typing import Any

_DELONG = "The variance of DeLong, DeLong and Clarke-Pearson (1988), over groups Obuchowski's (1997)"
_DELTA = "The delta method on each row's or group's influence, with room for unseen ones (after Gaffke 2005)"
METHODS = {
    "wilson": "Wilson's (1927) interval for a share",
    "wilson_effective": "Wilson's (1927) interval on the effective counts, under weights or groups",
    "delong_logit": f"{_DELONG}, on the logit scale",
    "delong_wald": _DELONG,
    "delta": _DELTA,
    "delta_log": f"{_DELTA}, on the log scale",
    "delta_logit": f"{_DELTA}, on the logit scale",
    "prediction_powered": "The labelled rows, corrected by the cheap labels (Angelopoulos, Duchi and Zrnic 2023)",
    "woodruff": "Woodruff's (1952) interval for a quantile",
    "no_spread_bound": "All rows agree: Clopper and Pearson's (1934) bound on the share that may differ",
    "bootstrap_percentile": "Percentiles over resamples of rows or groups, widened as in Hesterberg (2015)",
    "bootstrap_optimism": "The bootstrap's percentiles, stretched for the luck of choosing the threshold on these rows",
    "bootstrap_open_ended": "The bootstrap's percentiles, stretched as the rows are too few to place the threshold",
    "out_of_fold": "The variance of the out-of-fold rows (Bayle et al. 2020), enlarged for what the fits add",
    "corrected_t": "Student's t over the folds, with Nadeau and Bengio's (2003) correction",
    "delong": "DeLong's paired test of two areas",
    "mcnemar": "McNemar's exact test, with Bonett and Price's (2012) interval",
    "mcnemar_adjusted": "McNemar's test under weights or groups (Obuchowski 1998)",
    "paired_t": "The t test on each row's or group's difference",
    "paired_bootstrap": "Both models on the same resamples",
    "paired_delta": "The delta method on each row's or group's difference in influence",
    "none": "The difference alone, with no test",
    "p_adjusted": "Holm's (1979) adjustment over the pairs of models, or over a slice's values",
    "ratio_ci": "Contrasts: built from each side's own interval (Zou and Donner 2008)",
}


def _named(part: Any) -> Iterator[str]:
    if isinstance(part, dict):
        yield from (part[field] for field in ("ci_method", "test") if isinstance(part.get(field), str))
        yield from (field for field in ("p_adjusted", "ratio_ci") if part.get(field) is not None)
        for field, inner in part.items():
            if field != "curves":
                yield from _named(inner)
    elif isinstance(part, list) and part and isinstance(part[0], dict):
        for inner in part:
            yield from _named(inner)


def methods_of(result: dict[str, Any]) -> dict[str, str]:
    used = set(_named(result))
    return {name: METHODS.get(name, "") for name in (*METHODS, *sorted(used)) if name in used}
