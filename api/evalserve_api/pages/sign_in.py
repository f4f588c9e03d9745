"""Signing in with a key, and out."""

import re
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from evalserve_api.middleware.proxies import is_from_own_page, public_path
from evalserve_api.pages.rendering import page, router
from evalserve_api.problems import Refusal
from evalserve_api.sessions import COOKIE, begin_session, end_session, grant_of_session

_MOST_FORM_BYTES = 2**14


def _local(path: str) -> str:
    """Anything else could lead a visitor on to another site."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


async def _form(request: Request) -> dict[str, str]:
    if not is_from_own_page(request.headers):
        raise Refusal(403, "origin_not_allowed", "Sign in and out on this service's own pages.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_FORM_BYTES:
            raise Refusal(413, "too_large", "This is too long for a key.")
    return dict(parse_qsl(body.decode("latin-1")))


@router.get("/sign-in")
async def sign_in_page(request: Request, next: str = "/") -> Response:
    if request.app.state.grants.without_key:
        return RedirectResponse(public_path(request, _local(next)), 303)
    request.scope["grant"] = await grant_of_session(request)
    has_ended = request.scope["grant"] is None and COOKIE in request.cookies
    return page(request, "sign_in.html", next=_local(next), is_refused=False, has_ended=has_ended)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = await _form(request)
    key, wanted = form.get("key", "").strip().encode(), _local(form.get("next", "/"))
    if request.app.state.grants.of_key(key) is None:
        request.scope["grant"] = await grant_of_session(request)
        return page(request, "sign_in.html", 403, next=wanted, is_refused=True, has_ended=False)
    await begin_session(request, key)
    return RedirectResponse(public_path(request, wanted), 303)


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    await _form(request)
    await end_session(request)
    return RedirectResponse(public_path(request, "/sign-in"), 303)
