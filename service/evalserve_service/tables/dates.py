"""Dates as people write them."""

import re
from datetime import UTC, datetime

import polars as pl

# Each shape of a day, with its formats: one, or the day-first and the month-first one.
_DAYS = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d\.\d\d\.\d\d": ["%d.%m.%y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"\d\d? [A-Za-z]{3,9} \d{4}": ["%d %B %Y"],
    r"[A-Za-z]{3,9} \d\d?, \d{4}": ["%B %d, %Y"],
}
_CLOCKS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z"]
_CLOCK = r"([ T]\d\d?:\d\d.*)?"


def as_moment(value: object) -> datetime | None:
    """A caller's ISO 8601 text as a table holds times: in UTC, without a zone."""
    if not isinstance(value, str) or not re.match(r"\s*\d{4}-\d\d", value):
        return None
    try:
        moment = datetime.fromisoformat(re.sub(r"^(\d{4}-\d\d)$", r"\1-01", value.strip()))
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def date_readings(cells: pl.Series, day_first: bool | None = None) -> list[pl.Series]:
    """The different ways to read text as dates, going by its first cell; null where a cell does not fit.

    Times with an offset are turned into UTC.
    """
    first = str(cells.first(ignore_nulls=True))
    formats = next((found for shape, found in _DAYS.items() if re.fullmatch(shape + _CLOCK, first)), [])
    if len(formats) == 2 and day_first is not None:
        formats = [formats[0 if day_first else 1]]
    readings = [_read(cells, day) for day in formats]
    # %Y would take 24 for the year 24.
    readings = [dates.set(~dates.dt.year().is_between(1000, 9999).fill_null(True), None) for dates in readings]
    return readings[:1] if len(readings) == 2 and readings[0].equals(readings[1]) else readings


def _read(cells: pl.Series, day: str) -> pl.Series:
    if not cells.str.contains(":", literal=True).any():
        return cells.str.to_date(day, strict=False)
    cells = cells.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(" UTC", "Z", literal=True)
    moments = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    for clock in _CLOCKS:
        if moments.null_count() > cells.null_count():
            moments = moments.fill_null(
                cells.str.to_datetime(day + clock, time_unit="us", strict=False).dt.replace_time_zone(None)
            )
    return moments.alias(cells.name)
