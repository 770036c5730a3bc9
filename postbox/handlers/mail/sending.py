from postbox import Context, Fail, Hold, Job, Limit, Release
from postbox.clients.errors import Permanent, Throttled
from postbox.clients.smtp import Smtp
from postbox.creators.mail import outbox
from postbox.creators.mail.message import Mail, to_bytes
from postbox.handlers.deps import Deps

LIMITS = {"smtp": Limit(concurrency=5)}


class SendNotificationEmail(Job):
    """Mail one notification, outside its owner's quiet hours and within the flood guard."""

    notification_id: int

    queue = "emails"
    tries = 5
    unique = True
    limits = ("smtp",)

    @classmethod
    def missing(cls, deps: Deps) -> str | None:
        return None if deps.settings.mail.host else "mail is not set up: set mail.host"

    async def handle(self, ctx: Context) -> None:
        pending = await outbox.pending(ctx.db, self.notification_id)
        if not pending:
            return
        now = await ctx.now()
        if morning := pending.quiet_ends(now):
            await outbox.postpone_digest(ctx.db, pending.mail_id, morning)
            raise Release(morning - now, reason="its owner's quiet hours")

        async with ctx.transaction() as connection:
            per_hour = ctx.deps.settings.mail.per_hour
            slot = await outbox.find_slot(connection, self.notification_id, pending.owner_id, per_hour)
        if not slot:
            return
        if (wait := (slot.due_at - await ctx.now()).total_seconds()) > 0:
            raise Release(wait, reason="gathering a digest")

        async with ctx.transaction() as connection:
            mail = await outbox.close_mail(connection, slot.mail_id, pending.owner_id)
        await _send(ctx.deps, mail)
        await outbox.mark_sent(ctx.db, mail.id)


async def _send(deps: Deps, mail: Mail) -> None:
    message = to_bytes(mail, deps.settings.mail.sender, deps.settings.http.base_url)
    try:
        await deps.client(Smtp).send(mail.recipient, message)
    except Throttled as error:
        raise Hold("smtp", error.reason, seconds=error.seconds) from None
    except Permanent as error:
        raise Fail(str(error)) from None
