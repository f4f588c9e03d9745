"""Finding a repeated row id in parts. Each part deals its ids into buckets, and a step checks each bucket."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalserve_service.evaluation.rows import checked_row_ids
from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.tasks.inputs import Column


def _checked(ids: pl.Series) -> pl.Series:
    return checked_row_ids(Column(ids, "/row_ids"))


def deal_ids(scratch: Scratch, part: str, ids: pl.Series, n_buckets: int) -> None:
    """The part's own ids are checked first, so that no id can crowd a bucket."""
    buckets = (_checked(ids).hash() % n_buckets).to_numpy()
    (rows,) = ids.gather(np.argsort(buckets)).to_frame().to_arrow(compat_level=pl.CompatLevel.oldest()).to_batches()
    sizes = np.bincount(buckets.astype(np.int64), minlength=n_buckets)
    scratch.write_batches(f"{part}.ids", rows.schema, map(rows.slice, sizes.cumsum() - sizes, sizes))


def check_bucket(scratch: Scratch, parts: Sequence[str], bucket: int) -> None:
    found = scratch.each(lambda place: scratch.read_batch(f"{parts[place]}.ids", bucket), range(len(parts)))
    _checked(pl.concat(pl.DataFrame(each).to_series() for each in found))
