"""What the built-in jobs find in `ctx.deps`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from postbox.config import Settings

Client = TypeVar("Client")


class Deps:
    """The settings, one HTTP session, and one instance of each client. The last two are made on first use."""

    def __init__(self, settings: Settings, session: ClientSession | None = None) -> None:
        self.settings = settings
        self._session = session
        self._clients: dict[object, object] = {}

    @property
    def session(self) -> ClientSession:
        if self._session is None:
            import aiohttp

            timeout = aiohttp.ClientTimeout(total=60, sock_connect=10)
            self._session = aiohttp.ClientSession(
                timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._session

    def client(self, kind: Callable[[ClientSession, Settings], Client]) -> Client:
        if kind not in self._clients:
            self._clients[kind] = kind(self.session, self.settings)
        return cast(Client, self._clients[kind])

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
