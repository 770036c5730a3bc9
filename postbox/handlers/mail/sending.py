"""Sending one notification's mail."""

from postbox import Context, Job, Limit, Release
from postbox.clients.smtp import Smtp
from postbox.creators.mail import outbox
from postbox.creators.mail.message import to_bytes
from postbox.handlers.deps import Deps
from postbox.handlers.refusals import holding

SMTP = "smtp"
LIMITS = {SMTP: Limit(concurrency=5)}


class SendNotificationEmail(Job):
    """Mail one notification, outside its owner's quiet hours and within the flood guard."""

    notification_id: int

    queue = "emails"
    tries = 5
    unique = True
    limits = (SMTP,)

    @classmethod
    def missing(cls, deps: Deps) -> str | None:
        return None if deps.settings.mail.host else "mail is not set up: set mail.host"

    async def handle(self, ctx: Context) -> None:
        settings = ctx.deps.settings
        pending = await outbox.pending(ctx.db, self.notification_id)
        if not pending:
            return
        now = await ctx.now()
        if morning := pending.quiet_ends(now):
            await outbox.postpone_digest(ctx.db, pending.mail_id, morning)
            raise Release(morning - now, reason="its owner's quiet hours")

        async with ctx.transaction() as connection:
            slot = await outbox.find_slot(
                connection, self.notification_id, pending.owner_id, settings.mail.per_hour
            )
        if not slot:
            return
        if (wait := (slot.due_at - await ctx.now()).total_seconds()) > 0:
            raise Release(wait, reason="gathering a digest")

        async with ctx.transaction() as connection:
            mail = await outbox.close_mail(connection, slot.mail_id, pending.owner_id)
        with holding(SMTP):
            await ctx.deps.client(Smtp).send(
                mail.recipient, to_bytes(mail, settings.mail.sender, settings.http.base_url)
            )
        await outbox.mark_sent(ctx.db, mail.id)
