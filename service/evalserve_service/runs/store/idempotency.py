"""An Idempotency-Key, with the digest of the request that it came with."""

from typing import NamedTuple

from evalserve_service.schemas.errors import InvalidRequest


class Idempotency(NamedTuple):
    key: str
    request_digest: str

    def check(self, stored_digest: str, what_it_did: str) -> None:
        if stored_digest != self.request_digest:
            raise InvalidRequest(
                f"This Idempotency-Key {what_it_did} from a different request. Use a new key.",
                code="idempotency_key_reused",
            )


def key_columns(idempotency: Idempotency | None) -> dict[str, str | None]:
    key, request_digest = idempotency or (None, None)
    return {"idempotency_key": key, "request_digest": request_digest}
