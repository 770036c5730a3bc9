"""One request, with everything that a route needs to answer it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from aiohttp import web

from postbox.access.audit import prune_audit, record_request
from postbox.access.tokens import Token, TokenChecker
from postbox.config import Settings
from postbox.config.http import PATH_PREFIX
from postbox.database import Database
from postbox.http.bodies import MIB, Form, read_body, read_form
from postbox.http.problems import Problem
from postbox.http.uploads import Uploads
from postbox.outbound.deps import Deps

if TYPE_CHECKING:
    from postbox import Postbox
    from postbox.http.routing import Route

T = TypeVar("T")
DEFAULT_MAX_BODY = MIB


@dataclass
class Backend:
    box: Postbox
    deps: Deps
    routes: list[Route]
    tokens: TokenChecker
    stopping: bool = False
    uploads: Uploads = field(default_factory=Uploads)


BACKEND = web.AppKey("backend", Backend)
CALL: web.RequestKey[Call] = web.RequestKey("call")


class Call:
    """A middleware finds the route's own at `request.get(CALL)`, once the handler has run."""

    token: Token  # unset on open routes

    def __init__(self, request: web.Request, route: Route | None = None) -> None:
        self.request = request
        self.route = route
        self.backend = request.app[BACKEND]
        self.csrf_token: str | None = None  # set for a signed-in browser
        self.audit_detail: dict[str, object] = {}  # a route may add to its audit entry
        self._body: bytes | None = None
        self._form: Form | None = None

    @property
    def box(self) -> Postbox:
        return self.backend.box

    @property
    def db(self) -> Database:
        return self.backend.box.db

    @property
    def deps(self) -> Deps:
        return self.backend.deps

    @property
    def settings(self) -> Settings:
        return self.backend.deps.settings

    async def read(self) -> bytes:
        if self._body is None:
            self._body = await read_body(
                self.request, self._max_body, self.settings.http.body_timeout, self.backend.uploads
            )
        return self._body

    async def parse(self, kind: type[T]) -> T:
        """The JSON body as `kind`. No body counts as `{}`."""
        try:
            value: T = _decoder(kind).decode(await self.read() or b"{}")  # type: ignore[arg-type]
        except msgspec.ValidationError as error:
            raise Problem(422, str(error)) from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Problem(400, f"The body is not valid JSON: {error}") from None
        except RecursionError:
            raise Problem(422, "The body is nested past the limit of 64 levels.") from None
        return value

    async def form(self) -> Form:
        if self._form is None:
            self._form = await read_form(
                self.request, self._max_body, self.settings.http.body_timeout, self.backend.uploads
            )
        return self._form

    async def audit(self, token: Token, action: str, detail: Mapping[str, object]) -> None:
        """Adds to the audit trail, and takes expired entries off it."""
        await record_request(self.db, token, self.address, action, detail)
        await prune_audit(self.db, timedelta(days=self.settings.http.audit_days))

    def close(self) -> None:
        for value in (self._form or {}).values():
            if isinstance(value, web.FileField):
                value.file.close()

    @property
    def address(self) -> str | None:
        """The client's: the last one in the chain of proxies that is not itself a trusted proxy."""
        address = self.request.remote
        hops = ",".join(self.request.headers.getall("X-Forwarded-For", ())).split(",")
        while hops and self._is_proxy(address):
            try:
                address = str(ip_address(hops.pop().strip()))
            except ValueError:
                break
        return address

    @property
    def is_secure(self) -> bool:
        """Whether the browser reached us over HTTPS."""
        if scheme := self._forwarded("X-Forwarded-Proto"):
            return scheme == "https"
        return self.settings.http.public_url.startswith("https:")

    def link(self, path: str) -> str:
        """`path` as a browser must ask for it, that is, under the prefix."""
        forwarded = self._forwarded("X-Forwarded-Prefix").rstrip("/")
        return (
            forwarded
            if forwarded and PATH_PREFIX.fullmatch(forwarded)
            else self.settings.http.prefix
        ) + path

    @property
    def _max_body(self) -> int:
        return self.route.max_body if self.route else DEFAULT_MAX_BODY

    def _forwarded(self, header: str) -> str:
        return self.request.headers.get(header, "") if self._is_proxy(self.request.remote) else ""

    def _is_proxy(self, address: str | None) -> bool:
        proxies = self.settings.http.trusted_proxies
        return bool(address) and any(
            ip_address(address or "") in ip_network(proxy) for proxy in proxies
        )


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)
