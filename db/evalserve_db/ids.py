"""Ids begin with their creation time, so one index serves the order of a list, its cursor and its time filters."""

import secrets
from datetime import UTC, datetime, timedelta

ID_PATTERN = r"^[0-9a-f]{32}$"
_EPOCH = datetime.fromtimestamp(0, UTC)


def id_prefix(moment: datetime, offset: int = 0) -> str:
    """Sorts above the ids made before `moment` plus `offset` microseconds, and below all others."""
    microseconds = (moment - _EPOCH) // timedelta(microseconds=1) + offset
    return f"{min(max(microseconds, 0), 16**14 - 1):014x}"


def new_id(moment: datetime) -> str:
    return id_prefix(moment) + secrets.token_hex(9)
