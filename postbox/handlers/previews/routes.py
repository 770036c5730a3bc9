"""Preview images. They are open to all, since link previews are fetched without a token."""

from aiohttp import web
from msgspec import Struct

from postbox.handlers.previews import store as previews
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()


class Preview(Struct):
    url: str
    width: int = 1200
    height: int = 630


@routes.get("/og/{hash}.png", scope=None, produces="image/png", errors=(404,))
async def get_preview_image(call: Call, hash: str) -> web.Response:
    """A preview image. Its address changes with its content, so it may be cached for ever."""
    png = await previews.image(call.db, hash)
    if png is None:
        raise Problem(404, "There is no such image.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return web.Response(body=png, content_type="image/png", headers=headers)


@routes.get("/api/profiles/{id}/preview", scope="read", errors=(404,))
async def get_profile_preview(call: Call, id: Id) -> Preview:
    """The address of a profile's newest preview image."""
    if path := await previews.current_path(call.db, id):
        return Preview(call.settings.http.base_url + path)
    raise Problem(404, f"Profile {id} has no preview image yet.")
