"""What the tasks share in which the rows of one query count as one unit."""

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, pointer_to, quoted
from evalserve_service.schemas.predictions import Layout
from evalserve_service.tasks.inputs import place_in_data

# The score of a row that only another model's run has. A request cannot hold it.
NO_ROW = float("-inf")


def check_constant_in_queries(frame: pl.DataFrame, layout: Layout) -> None:
    pointers = {"weight": "/weights", "group": "/groups"} | dict.fromkeys(layout.asked.values(), "/find_slices")
    pointers |= {own: pointer_to("slices", by) for by, own in layout.slices.items()}
    for column in (column for column in pointers if column in frame):
        first = frame.select(pl.col(column).first().over("query")).to_series()
        if (differs := first.ne_missing(frame[column])).any():
            row = int(differs.arg_true()[0])
            raise InvalidRequest(
                f"{place_in_data(frame.get_column('row', default=None), row)} has {quoted(frame[column][row])}, but "
                f"an earlier item of the query {quoted(frame['query'][row])} has {quoted(first[row])}. A query counts "
                "as one unit, so all of its rows need the same value.",
                pointers[column],
            )
