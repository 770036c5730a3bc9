"""Who is calling, and whether they may."""

import hmac
from urllib.parse import quote

from aiohttp import web

from postbox.access.sign_ins import csrf_token, find_sign_in
from postbox.access.tokens import Token
from postbox.http.routing import Call, Problem, Route

COOKIE = "postbox_sign_in"
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


async def authorize(call: Call, route: Route) -> None:
    header = call.request.headers.get("Authorization", "")
    scheme, _, secret = header.partition(" ")
    # Any other scheme is meant for a proxy in front of us, and a browser sends it along with its
    # cookie.
    is_bearer = scheme.lower() == "bearer"
    token = await call.backend.tokens.check(secret.strip()) if is_bearer else await _signed_in(call)
    if token is None:
        if route.page and not is_bearer and "text/html" in call.request.headers.get("Accept", ""):
            raise web.HTTPSeeOther(call.link("/login") + _way_back(call))
        detail = (
            "The token is unknown or revoked."
            if is_bearer
            else "Send a token as `Authorization: Bearer TOKEN`."
        )
        raise Problem(401, detail, {"WWW-Authenticate": "Bearer"})
    if token.scope not in route.scopes:
        raise Problem(
            403, f"This needs a token with scope {' or '.join(route.scopes)}, not {token.scope}."
        )
    if call.csrf_token and route.method != "GET":
        await _check_csrf(call, call.csrf_token)
    call.token = token


async def _signed_in(call: Call) -> Token | None:
    secret = call.request.cookies.get(COOKIE)
    if not secret:
        return None
    call.csrf_token = csrf_token(secret)
    return await find_sign_in(call.db, secret)


async def _check_csrf(call: Call, expected: str) -> None:
    given: object = call.request.headers.get("X-CSRF-Token")
    if given is None and call.request.content_type in _FORMS:
        given = (await call.form()).get("csrf")
    if not isinstance(given, str) or not hmac.compare_digest(
        given.encode(errors="replace"), expected.encode()
    ):
        raise Problem(403, "The CSRF token is missing or wrong. Reload the page.")


def _way_back(call: Call) -> str:
    path = call.request.raw_path.removeprefix(call.settings.http.prefix)
    return (
        f"?next={quote(path, errors='replace')}"
        if call.request.method == "GET" and path not in ("", "/")
        else ""
    )
