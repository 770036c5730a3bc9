"""What the built-in jobs find in `ctx.deps`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from postbox.config import Settings

Client = TypeVar("Client")


class Deps:
    """The settings, the shared HTTP session, and one instance of each client.

    What a job module's `lifespan()` yields is `own`. Its attributes and keys can also be read from here.
    """

    def __init__(self, settings: Settings, session: ClientSession, own: Any = None) -> None:
        self.settings = settings
        self.session = session
        self.own = own
        self._clients: dict[object, object] = {}

    def client(self, kind: Callable[[ClientSession, Settings], Client]) -> Client:
        if kind not in self._clients:
            self._clients[kind] = kind(self.session, self.settings)
        return cast(Client, self._clients[kind])

    def __getitem__(self, key: object) -> Any:
        return self.own[key]

    if not TYPE_CHECKING:  # so that mypy still catches a misspelt attribute in the built-in jobs

        def __getattr__(self, name):
            return getattr(vars(self).get("own"), name)
