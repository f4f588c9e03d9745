"""The rows that a model gave no output for. They are often the hard ones."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
from scipy import special

from evalserve_service.labels import as_label_text
from evalserve_service.schemas.predictions import Unscored

MOST_DROPPED = 0.05
_BY_CHANCE = 0.001


def _surely_over(shares: pl.Series, sizes: pl.Series) -> float:
    """The largest of those shares that gaps at random, within the limit, would hardly give."""
    share, n = shares.to_numpy(), sizes.to_numpy()
    chance = special.betainc(share * n, n - share * n + 1, MOST_DROPPED)
    return float(share[(share > MOST_DROPPED) & (chance < _BY_CHANCE / len(share))].max(initial=0))


def unscored_of(
    lacks: pl.Series, labels: pl.Series, weights: pl.Series | None, slices: Mapping[str, pl.Series]
) -> Unscored:
    """A few rows can be most of a rare class, or of the weight."""
    is_labelled, share, size = labels.is_not_null(), pl.col("lacks").mean().alias("share"), pl.len()
    rows = pl.DataFrame({"lacks": lacks, "label": labels}).filter(is_labelled)
    if not rows["lacks"].any():
        return Unscored()
    classes = rows.group_by("label").agg(share, size)
    shares = [float(rows["lacks"].to_numpy().mean()), _surely_over(classes["share"], classes["len"])]
    if weights is not None and (sizes := np.abs(weights.filter(is_labelled).fill_null(0).to_numpy())).any():
        sizes = sizes / sizes.max()
        of_weight, effective = sizes @ rows["lacks"].to_numpy() / sizes.sum(), sizes.sum() ** 2 / (sizes @ sizes)
        shares.append(_surely_over(pl.Series([of_weight]), pl.Series([effective])))
    by_slice = {}
    for name, values in slices.items():
        part = rows.select("lacks", value=values.filter(is_labelled)).drop_nulls()
        found = part.group_by(as_label_text(part["value"]).alias("text")).agg(share)
        by_slice[name] = dict(found.filter(pl.col("share") > 0).iter_rows())
    return Unscored(share=max(shares), slices=by_slice)


def largest(parts: Iterable[Unscored]) -> Unscored:
    found = Unscored()
    for part in parts:
        found.share = max(found.share, part.share)
        for name, shares in part.slices.items():
            known = found.slices.setdefault(name, {})
            known |= {value: max(share, known.get(value, 0)) for value, share in shares.items()}
    return found
