"""Tells Matomo about views of the dashboard."""

import logging
from hashlib import sha256

from aiohttp import web
from aiohttp.typedefs import Handler

from postbox.database import UNREACHABLE, clean_text
from postbox.handlers.matomo.jobs import TrackMatomoPageView, track
from postbox.http.call import CALL
from postbox.http.routing import Call, Routes

log = logging.getLogger(__name__)
routes = Routes()

LONGEST_HEADER = 500


@routes.middleware
async def track_page_views(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request)
    call = request.get(CALL)
    if call and _is_page_view(call, response):
        try:
            await track(call.box, call.settings, _page_view(call))
        except UNREACHABLE:
            log.warning("A page view could not be queued")
    return response


def _is_page_view(call: Call, response: web.StreamResponse) -> bool:
    # Open pages are left out: their addresses may hold a token.
    # So is what a page fetches to refresh itself.
    is_private_page = bool(call.route and call.route.page and call.route.scopes)
    is_navigation = call.request.headers.get("Sec-Fetch-Dest", "document") == "document"
    is_shown = (
        call.request.method == "GET"
        and response.status == 200
        and response.content_type == "text/html"
    )
    return is_private_page and is_navigation and is_shown


def _page_view(call: Call) -> TrackMatomoPageView:
    """The address goes without its query, where anything may have been pasted."""
    http = call.settings.http
    headers = call.request.headers
    return TrackMatomoPageView(
        url=http.base_url + call.request.rel_url.raw_path.removeprefix(http.prefix),
        visitor=sha256(f"token {call.token.id}".encode()).hexdigest()[:16],
        user_agent=clean_text(headers.get("User-Agent", ""))[:LONGEST_HEADER],
        language=clean_text(headers.get("Accept-Language", ""))[:LONGEST_HEADER],
    )
