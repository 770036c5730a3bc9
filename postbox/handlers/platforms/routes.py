"""The list of platforms, from which the dashboard takes their names and buttons."""

from typing import Any

from msgspec import Struct

from postbox.handlers import platforms
from postbox.handlers.platforms import PlatformName
from postbox.http.routing import Call, Routes

routes = Routes()


class ProfileButton(Struct):
    """It posts `body` to /api/profiles/{id}/`route`."""

    label: str
    route: str
    body: dict[str, Any] | None


class PlatformInfo(Struct):
    name: PlatformName
    title: str
    site: str
    posts_word: str
    shows_views: bool
    buttons: list[ProfileButton]


class Platforms(Struct):
    items: list[PlatformInfo]


@routes.get("/api/platforms", scope="read")
async def list_platforms(call: Call) -> Platforms:
    """The platforms whose profiles can be tracked."""
    items = [
        PlatformInfo(
            name=platform.name,
            title=platform.title,
            site=platform.sites[0],
            posts_word=platform.posts_word,
            shows_views=platform.shows_views,
            buttons=[ProfileButton(*button) for button in platform.buttons],
        )
        for platform in platforms.every()
    ]
    return Platforms(items)
