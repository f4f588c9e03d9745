"""The Idempotency-Key of a request, and what makes two requests the same."""

import hashlib
from contextlib import suppress

import msgspec
from fastapi import Request

from evalserve_api.middleware.proxies import own_path
from evalserve_service.runs.store.idempotency import Idempotency
from evalserve_service.runs.uploads import Upload
from evalserve_service.schemas.errors import InvalidRequest

MOST_KEY_CHARACTERS = 255
_CANONICAL_UP_TO_BYTES = 2**20


def _canonical(body: bytes) -> bytes:
    """A small body is the same request whatever its spacing and its order of keys."""
    if len(body) <= _CANONICAL_UP_TO_BYTES:
        with suppress(ValueError, RecursionError):
            return msgspec.json.encode(msgspec.json.decode(body), order="sorted")
    return body


def idempotency_of(request: Request, body: bytes, upload: Upload | None = None) -> Idempotency | None:
    if (key := request.headers.get("idempotency-key")) is None:
        return None
    if not 0 < len(key) <= MOST_KEY_CHARACTERS:
        raise InvalidRequest(f"An Idempotency-Key must have 1 to {MOST_KEY_CHARACTERS} characters. A UUID works well.")
    pieces = [own_path(request.scope).encode(), _canonical(body)]
    if upload:
        pieces += [upload.options.model_dump_json(exclude_defaults=True).encode(), upload.content]
    return Idempotency(key, hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest())
