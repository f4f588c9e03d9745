"""Idempotency keys, which a unique index keeps to one use."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa


class KeyTaken(Exception):
    """Another request was stored under this key first."""


@contextmanager
def key_free() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError as error:
        if "idempotency_key" in str(error.orig):
            raise KeyTaken from error
        raise
