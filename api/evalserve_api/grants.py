"""What each key may do, and the sessions that stand for a key in a browser."""

import hashlib
import hmac
import time
from typing import NamedTuple

from evalserve_db.tables import DEFAULT_PROJECT
from evalserve_service.settings import Settings

SESSION_COOKIE = "evalserve_session"
SESSION_SECONDS = 12 * 3600


class Grant(NamedTuple):
    project: str
    may_write: bool


def _digest(key: bytes) -> bytes:
    """Keys are looked up by this, so that the time of a look-up tells nothing of them."""
    return hashlib.sha256(key).digest()


def _signed(digest: bytes, end: str) -> str:
    return f"{end}.{hmac.new(digest, end.encode(), 'sha256').hexdigest()}"


def session_for(key: bytes) -> str:
    """Its end, signed with the key. So nothing is stored, and dropping a key ends its sessions."""
    return _signed(_digest(key), str(int(time.time()) + SESSION_SECONDS))


class Grants:
    def __init__(self, settings: Settings) -> None:
        self.without_key = None if settings.has_keys else Grant(DEFAULT_PROJECT, may_write=True)
        self._by_digest = {
            _digest(key.get_secret_value().encode()): Grant(project, may_write)
            for project, access in settings.access.items()
            for may_write, keys in ((False, access.read_keys), (True, access.keys))
            for key in keys
        }

    def of_key(self, key: bytes) -> Grant | None:
        return self._by_digest.get(_digest(key))

    def of_session(self, session: str) -> Grant | None:
        end = session.partition(".")[0]
        for digest, grant in self._by_digest.items():
            if hmac.compare_digest(session.encode(), _signed(digest, end).encode()):
                return grant if end.isdecimal() and int(end) > time.time() else None
        return None
