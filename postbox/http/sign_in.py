"""Signing a browser in with a token, and out again."""

import html
import re
from datetime import timedelta
from pathlib import Path
from string import Template

import msgspec
from aiohttp import web

from postbox.access.sign_ins import end_sign_in, start_sign_in
from postbox.http.guard import COOKIE
from postbox.http.routing import Call, Problem, Routes

routes = Routes()


class Session(msgspec.Struct):
    name: str
    scope: str
    csrf_token: str | None


@routes.get("/login", scope=None, page=True)
async def show_sign_in(call: Call) -> web.Response:
    return _form(call, call.request.query.get("next"))


@routes.post("/login", scope=None, page=True, max_body=2**14)
async def sign_in(call: Call) -> web.Response:
    if call.request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise Problem(403, "Sign in from Postbox's own page.")
    form = await call.form()
    token = await call.backend.tokens.check(str(form.get("token", "")).strip())
    if token is None:
        return _form(call, form.get("next"), 401, "That token is unknown or revoked.")
    if token.scope not in ("admin", "read"):
        return _form(
            call,
            form.get("next"),
            403,
            f"A {token.scope} token cannot sign in. Use an admin or read token.",
        )
    lifetime = timedelta(hours=call.settings.http.sign_in_hours)
    response = web.Response(
        status=303, headers={"Location": call.link(_own_path(form.get("next")))}
    )
    response.set_cookie(
        COOKIE,
        await start_sign_in(call.db, token, lifetime),
        max_age=int(lifetime.total_seconds()),
        path=call.link("") or "/",
        httponly=True,
        samesite="Lax",
        secure=call.is_secure,
    )
    await call.audit(token, "POST /login", {})
    return response


@routes.post("/logout", scope="read", page=True)
async def sign_out(call: Call) -> web.Response:
    await end_sign_in(call.db, call.request.cookies.get(COOKIE, ""))
    response = web.Response(status=303, headers={"Location": call.link("/login")})
    response.del_cookie(COOKIE, path=call.link("") or "/")
    return response


@routes.get("/api/session", scope=("read", "dispatch"))
async def get_session(call: Call) -> Session:
    """The caller's token. A signed-in browser sends `csrf_token` as X-CSRF-Token with a change."""
    return Session(call.token.name, call.token.scope, call.csrf_token)


def _own_path(target: object) -> str:
    """Where to go after signing in: never another site."""
    return target if isinstance(target, str) and re.fullmatch(r"/(?!/)[!-\[\]-~]*", target) else "/"


def _form(call: Call, target: object, status: int = 200, error: str = "") -> web.Response:
    values = {"prefix": call.link(""), "next": _own_path(target), "error": error}
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    text = template.substitute({name: html.escape(value) for name, value in values.items()})
    return web.Response(status=status, text=text, content_type="text/html")
