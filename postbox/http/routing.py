"""The route table. The checks of a request, and /openapi.json, follow from a route's signature.

    routes = Routes()

    @routes.get("/api/orders/{id}/lines", scope="read")
    async def list_lines(call: Call, id: Id, query: LineQuery) -> Page[Line]: ...

Besides the parts of its path, a route may take `query` (a Struct) and `body` (a Struct, or bytes).
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
from aiohttp import web
from aiohttp.typedefs import Middleware

from postbox.http.call import DEFAULT_MAX_BODY, Call
from postbox.http.problems import Problem

__all__ = ["FOLLOWERS", "Call", "Id", "Problem", "Route", "Routes"]

FOLLOWERS = ("read", "dispatch")  # the scopes that may follow work that was queued
Id = Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    function: Callable[..., Awaitable[Any]]
    scope: str | tuple[str, ...] | None  # None: open to all. Admin tokens always pass.
    status: int | None = None  # of success; by default 200, or 204 with no reply
    errors: tuple[int, ...] = ()  # statuses that the function itself raises
    max_body: int = DEFAULT_MAX_BODY
    produces: str | None = None  # the media type, for a function that makes its own response
    # Media type to Struct or JSON Schema, for a function that reads its own body.
    accepts: dict[str, Any] | None = None
    page: bool = False  # for browsers: sends strangers to /login, and is not in /openapi.json
    audit: bool = True  # whether a change made here enters the audit trail

    @cached_property
    def scopes(self) -> tuple[str, ...]:
        """Every scope that may call it; none for an open route."""
        if self.scope is None:
            return ()
        named = (self.scope,) if isinstance(self.scope, str) else self.scope
        return named if "admin" in named else (*named, "admin")

    @cached_property
    def is_audited(self) -> bool:
        return self.audit and self.method != "GET" and bool(self.scopes)

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def path_parts(self) -> list[str]:
        return re.findall(r"{(\w+)[:}]", self.path)

    @cached_property
    def plain_path(self) -> str:
        """The path without the patterns of its parts."""
        return re.sub(r"{(\w+):(?:[^{}]|{[^{}]*})+}", r"{\1}", self.path)

    @property
    def success(self) -> int:
        return self.status or (204 if self.types.get("return") is type(None) else 200)

    @property
    def summary(self) -> str:
        text = self.function.__doc__ or self.function.__name__.replace("_", " ")
        first_paragraph = text.partition("\n\n")[0]
        return " ".join(first_paragraph.split())


class Routes:
    """A module's routes."""

    def __init__(self) -> None:
        self.table: list[Route] = []
        self.middlewares: list[Middleware] = []
        self.setups: list[Callable[[web.Application], None]] = []

    def add(
        self, method: str, path: str, *, scope: str | tuple[str, ...] | None, **options: Any
    ) -> Callable[[Function], Function]:
        """`options` are the fields of Route."""

        def register(function: Function) -> Function:
            self.table.append(Route(method, path, function, scope, **options))
            return function

        return register

    def get(self, path: str, **options: Any) -> Callable[[Function], Function]:
        return self.add("GET", path, **options)

    def post(self, path: str, **options: Any) -> Callable[[Function], Function]:
        return self.add("POST", path, **options)

    def put(self, path: str, **options: Any) -> Callable[[Function], Function]:
        return self.add("PUT", path, **options)

    def patch(self, path: str, **options: Any) -> Callable[[Function], Function]:
        return self.add("PATCH", path, **options)

    def delete(self, path: str, **options: Any) -> Callable[[Function], Function]:
        return self.add("DELETE", path, **options)

    def middleware(self, middleware: Middleware) -> Middleware:
        self.middlewares.append(web.middleware(middleware))
        return middleware

    def setup(
        self, prepare: Callable[[web.Application], None]
    ) -> Callable[[web.Application], None]:
        """Runs with each new application, to give it state or a `cleanup_ctx`."""
        self.setups.append(prepare)
        return prepare
