"""Sends what needs attention by mail and webhook.

It is no job, since it must work when the queues do not.
"""

import asyncio
import html
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email import policy, utils
from email.message import EmailMessage
from functools import partial

from postbox.database import UNREACHABLE, Queries
from postbox.monitoring.attention import Alert, survey
from postbox.outbound.deps import Deps
from postbox.outbound.errors import ClientError, Retryable
from postbox.outbound.smtp import Smtp
from postbox.outbound.transport import exchange
from postbox.queues.box import Postbox

log = logging.getLogger(__name__)
sql = Queries(__file__)
Sender = Callable[[list[Alert]], Awaitable[None]]
TRY_AGAIN_AFTER = 60
SENDING_TIMEOUT = 30


async def send_alerts(box: Postbox, deps: Deps) -> None:
    """Each alert goes to each channel once in `alerts.repeat`, whichever host sees it first."""
    alerts = {
        f"{alert.kind} {alert.subject}": alert
        for alert in (await survey(box, deps.settings)).alerts
    }
    await box.db.execute(sql.forget)
    for channel, send in _channels(deps).items():
        # Claimed for a short time only, so that another check takes over if this one fails or its
        # host dies.
        keys = await box.db.fetchval(sql.claim, channel, list(alerts), TRY_AGAIN_AFTER)
        if not keys:
            continue
        try:
            async with asyncio.timeout(SENDING_TIMEOUT):
                await send([alert for key, alert in alerts.items() if key in keys])
        except (ClientError, TimeoutError) as error:
            log.warning(
                "An alert could not be sent",
                extra={"channel": channel, "reason": str(error) or "timeout"},
            )
        else:
            await box.db.execute(sql.sent, channel, keys, deps.settings.alerts.repeat)


async def keep_sending_alerts(box: Postbox, deps: Deps) -> None:
    while _channels(deps):
        await asyncio.sleep(deps.settings.alerts.every)
        try:
            with suppress(*UNREACHABLE):  # /readyz tells of that
                await send_alerts(box, deps)
        except Exception:
            log.exception("Checking for alerts failed")


def _channels(deps: Deps) -> dict[str, Sender]:
    rules = deps.settings.alerts
    channels: dict[str, Sender] = {
        f"mail {address}": partial(_mail, deps, address) for address in rules.mail_to
    }
    if rules.webhook_url:
        channels["webhook"] = partial(_post, deps)
    return channels


async def _mail(deps: Deps, address: str, alerts: list[Alert]) -> None:
    sender = deps.settings.mail.sender
    message = EmailMessage(policy.SMTP)
    message["From"] = f"Postbox <{sender}>"
    message["To"] = address
    # Only our own words go into the header: names and reasons may hold anything.
    message["Subject"] = "Postbox: " + ", ".join(
        dict.fromkeys(alert.kind.replace("_", " ") for alert in alerts)
    )
    message["Date"] = utils.formatdate()
    message["Message-ID"] = utils.make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(_as_text(deps, alerts), cte="quoted-printable")
    await deps.client(Smtp).send(address, message.as_bytes())


async def _post(deps: Deps, alerts: list[Alert]) -> None:
    base = deps.settings.http.base_url
    listed = [
        {"kind": a.kind, "subject": a.subject, "summary": a.summary, "url": base + a.page}
        for a in alerts
    ]
    # Chat services show `text`, and would read <...> in it as a mention or a link.
    body = {"text": html.escape(_as_text(deps, alerts), quote=False), "alerts": listed}
    url = deps.settings.alerts.webhook_url
    reply = await exchange(
        deps.session, "the webhook", "POST", url, json=body, allow_redirects=False
    )
    if reply.status >= 300:
        raise Retryable(f"the webhook answered {reply.status}")


def _as_text(deps: Deps, alerts: list[Alert]) -> str:
    return "\n\n".join(
        f"{alert.summary}\n{deps.settings.http.base_url}{alert.page}" for alert in alerts
    )
