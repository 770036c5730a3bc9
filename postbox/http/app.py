"""Builds the web application from the route tables, and serves it."""

from __future__ import annotations

import asyncio
import errno
import logging
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import anyio
from aiohttp import web
from aiohttp.http import HttpProcessingError

from postbox.access.tokens import TokenChecker
from postbox.config import ConfigError
from postbox.config.http import HttpSettings
from postbox.http.call import BACKEND, Backend
from postbox.http.endpoint import endpoint
from postbox.http.problems import answer_problems
from postbox.http.routing import Routes
from postbox.http.tables import find_routes
from postbox.outbound.deps import Deps

if TYPE_CHECKING:
    from postbox import Postbox

SHUTDOWN_TIMEOUT = 5
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)
# A client that speaks broken HTTP has had its 400. Its bytes, which may hold a token, stay out of
# the log.
log.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
)


def listen(http: HttpSettings) -> socket.socket:
    """Takes the port.

    Until `serving` starts it refuses connections, so that a proxy turns to another host.
    """
    try:
        family, kind, _, _, address = socket.getaddrinfo(
            http.host, http.port, type=socket.SOCK_STREAM
        )[0]
        with socket.socket(family, kind) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            return listener.dup()
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ConfigError(
                f"Port {http.port} is already in use. Free it, or set http.port."
            ) from None
        raise ConfigError(
            f"Cannot listen on http.host {http.host}, port {http.port}: {error}"
        ) from None


def create_app(box: Postbox, deps: Deps, tables: Iterable[Routes] | None = None) -> web.Application:
    tables = find_routes(deps.settings.installed) if tables is None else list(tables)
    table = [route for routes in tables for route in routes.table]
    app = web.Application(
        middlewares=[answer_problems, *(each for routes in tables for each in routes.middlewares)]
    )
    app[BACKEND] = Backend(box, deps, table, TokenChecker(box.db))
    app.on_response_prepare.append(_add_security_headers)
    # Both with the prefix and without, so that it does not matter whether the proxy strips it.
    for prefix in dict.fromkeys(("", deps.settings.http.prefix)):
        for route in table:
            app.router.add_routes([web.route(route.method, prefix + route.path, endpoint(route))])
            if prefix and route.path == "/":
                app.router.add_routes([web.route(route.method, prefix, endpoint(route))])
    for routes in tables:
        for prepare in routes.setups:
            prepare(app)
    return app


@asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, *, linger: float = 0
) -> AsyncIterator[None]:
    """Serves `app` while the block lasts.

    Then open connections get `linger` seconds to send a request, and requests a few more to finish.
    """
    # Bodies are unpacked by `read_body`, which stops at the route's limit.
    runner = web.AppRunner(
        app, access_log=None, logger=log, auto_decompress=False, shutdown_timeout=SHUTDOWN_TIMEOUT
    )
    await runner.setup()
    site = web.SockSite(runner, listener.dup(), backlog=1024)
    try:
        await site.start()
        yield
    finally:
        app[BACKEND].stopping = True
        with anyio.CancelScope(shield=True):
            await site.stop()
            await _serve_backlog(runner, listener, linger)
            await runner.cleanup()


async def _serve_backlog(runner: web.AppRunner, listener: socket.socket, linger: float) -> None:
    """Serve whoever has already connected. A proxy repeats a refused POST, but no cut-off one."""
    waiting = []
    with listener, suppress(OSError):
        listener.setblocking(False)
        while True:
            waiting.append(listener.accept()[0])
    assert runner.server
    for connection in waiting:
        await asyncio.get_running_loop().connect_accepted_socket(runner.server, connection)
    await asyncio.sleep(linger)


async def _add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
