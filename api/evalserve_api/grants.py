"""What each key may do."""

import hashlib
from typing import NamedTuple

from evalserve_db.tables import DEFAULT_PROJECT
from evalserve_service.settings import Settings


class Grant(NamedTuple):
    project: str
    may_write: bool


def key_digest(key: bytes) -> bytes:
    """Keys are looked up by this, so that the time of a look-up tells nothing of them."""
    return hashlib.sha256(key).digest()


class Grants:
    def __init__(self, settings: Settings) -> None:
        self.without_key = None if settings.has_keys else Grant(DEFAULT_PROJECT, may_write=True)
        self.by_digest = {
            key_digest(key.get_secret_value().encode()): Grant(project, may_write)
            for project, access in settings.access.items()
            for may_write, keys in ((False, access.read_keys), (True, access.keys))
            for key in keys
        }

    def of_key(self, key: bytes) -> Grant | None:
        return self.by_digest.get(key_digest(key))
