"""One-click unsubscribe (RFC 8058). The token in the address is the only proof asked for."""

from uuid import UUID

from aiohttp import web

from postbox.handlers.mail import store as outbox
from postbox.handlers.mail.message import render
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()


@routes.get("/unsubscribe/{token}", scope=None, produces="text/html", errors=(404,))
async def confirm_unsubscribe(call: Call, token: UUID) -> web.Response:
    """Ask whether to unsubscribe. It changes nothing, because mail scanners open every link."""
    subscribed = await outbox.is_subscribed(call.db, token)
    if subscribed is None:
        raise Problem(404, "This unsubscribe link is not one of ours.")
    return web.Response(
        text=render("unsubscribe.html.j2", subscribed=subscribed), content_type="text/html"
    )


@routes.post("/unsubscribe/{token}", scope=None, produces="text/html", errors=(404,))
async def unsubscribe(call: Call, token: UUID) -> web.Response:
    """Stop all mail to the owner whose mails carry this token."""
    await outbox.unsubscribe(call.db, token)
    return await confirm_unsubscribe(call, token)


@routes.post("/api/owners/{id}/resubscribe", scope="admin", errors=(404,))
async def resubscribe(call: Call, id: Id) -> None:
    """Send mail again to an owner who unsubscribed."""
    if not await outbox.resubscribe(call.db, id):
        raise Problem(404, f"Owner {id} is not unsubscribed.")
