"""The callback that the WebSub hub calls.

Its token, one for each subscription, is all that opens it.
"""

import re

from aiohttp import web

from postbox.handlers.youtube.client.hub import topic_of
from postbox.handlers.youtube.jobs.pushes import Inbox, Push, Verdict
from postbox.handlers.youtube.store import subscriptions
from postbox.http.call import BACKEND
from postbox.http.routing import Call, Problem, Routes

routes = Routes()

MAX_PUSH_BYTES = 2 * 2**20
LONGEST_LEASE = 366 * 86_400
TOKEN = re.compile(r"[A-Za-z0-9_-]{1,64}")
CHALLENGE = re.compile(r"[^\x00-\x20\x7f<>]{1,2048}")
LEASE = re.compile(r"[0-9]{1,18}")
INBOX = web.AppKey("websub-inbox", Inbox)

NO_SUBSCRIPTION = "No such subscription is wanted here."
REFUSALS = {
    Verdict.UNKNOWN_CALLBACK: (404, NO_SUBSCRIPTION),
    Verdict.UNSIGNED: (403, "A push needs an X-Hub-Signature."),
    Verdict.UNWANTED: (410, "This channel is no longer tracked."),
    Verdict.MALFORMED: (400, "A push must be a well-formed Atom feed in UTF-8, without a DOCTYPE."),
}


@routes.setup
def add_inbox(app: web.Application) -> None:
    app[INBOX] = Inbox(app[BACKEND].box, app[BACKEND].deps.settings)


@routes.get("/websub/{token}", scope=None, produces="application/octet-stream", errors=(404,))
async def verify_subscription(call: Call, token: str) -> web.Response:
    """A hub's verification, or denial, of a subscription."""
    query = call.request.query
    subscription = (
        (await subscriptions.by_tokens(call.db, [token])).get(token)
        if TOKEN.fullmatch(token)
        else None
    )
    if subscription is None or query.get("hub.topic") != topic_of(subscription.channel_id):
        raise Problem(404, NO_SUBSCRIPTION)
    mode, challenge, lease = (
        query.get(f"hub.{name}", "") for name in ("mode", "challenge", "lease_seconds")
    )
    if mode == "denied":
        await subscriptions.record_denial(
            call.db, subscription.profile_id, query.get("hub.reason", "no reason given")
        )
        return _echo("")
    if not CHALLENGE.fullmatch(challenge):
        raise Problem(
            404, "hub.challenge must be up to 2048 characters, without spaces or angle brackets."
        )
    if mode == "subscribe" and LEASE.fullmatch(lease):
        confirmed = await subscriptions.confirm_start(
            call.db, subscription.profile_id, min(int(lease), LONGEST_LEASE)
        )
    else:
        confirmed = mode == "unsubscribe" and await subscriptions.confirm_end(
            call.db, subscription.profile_id
        )
    if not confirmed:
        raise Problem(404, NO_SUBSCRIPTION)
    return _echo(challenge)


@routes.post("/websub/{token}", scope=None, max_body=MAX_PUSH_BYTES, errors=(400, 403, 404, 410))
async def receive_push(call: Call, token: str, body: bytes) -> None:
    """A hub's push, answered once it is committed.

    One with a wrong signature is acknowledged and dropped.
    """
    if not TOKEN.fullmatch(token):
        raise Problem(404, NO_SUBSCRIPTION)
    verdict = await call.request.app[INBOX].receive(
        Push(token, call.request.headers.get("X-Hub-Signature"), body)
    )
    if verdict in REFUSALS:
        raise Problem(*REFUSALS[verdict])


def _echo(challenge: str) -> web.Response:
    """As opaque bytes, so that no browser runs what a stranger put in the query."""
    headers = {"X-Content-Type-Options": "nosniff"}
    return web.Response(
        body=challenge.encode(), content_type="application/octet-stream", headers=headers
    )
