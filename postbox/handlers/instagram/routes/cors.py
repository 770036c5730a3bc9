"""CORS for browser extensions, on the collector routes alone.

An extension's origin differs with each install.
"""

from aiohttp import web
from aiohttp.typedefs import Handler

from postbox.http.call import BACKEND
from postbox.http.routing import Routes

routes = Routes()

EXTENSION_ORIGINS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")
PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}


@routes.middleware
async def answer_preflights(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method == "OPTIONS" and _is_for_collectors(request):
        return web.Response(status=204, headers=PREFLIGHT_HEADERS)
    return await handler(request)


@routes.setup
def allow_extensions(app: web.Application) -> None:
    # Not in the middleware, which errors bypass: an extension must be able to read those too.
    async def add_header(request: web.Request, response: web.StreamResponse) -> None:
        origin = request.headers.get("Origin", "")
        if (
            origin.startswith(EXTENSION_ORIGINS)
            and origin.isascii()
            and _is_for_collectors(request)
        ):
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers.add("Vary", "Origin")

    app.on_response_prepare.append(add_header)


def _is_for_collectors(request: web.Request) -> bool:
    prefix = request.app[BACKEND].deps.settings.http.prefix
    return request.path.startswith(("/api/collector/", f"{prefix}/api/collector/"))
