"""What an app's jobs find in `ctx.deps`, and its routes in `call.deps`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from postbox.config import Settings

Client = TypeVar("Client")


class Deps:
    """The settings, and one HTTP session and one of each client, which are made on first use."""

    def __init__(self, settings: Settings, session: ClientSession | None = None) -> None:
        self.settings = settings
        self.state: dict[str, Any] = {}
        """What each app's lifespan yielded, by the app's name."""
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
