"""Sending one notification's mail."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from postbox import Context, Job, Limit, Release
from postbox.handlers import platforms
from postbox.handlers.mail import store as outbox
from postbox.handlers.mail.message import to_bytes
from postbox.handlers.refusals import holding
from postbox.outbound.deps import Deps
from postbox.outbound.smtp import Smtp

SMTP = "smtp"
LIMITS = {SMTP: Limit(concurrency=5)}

LOOKUP_HOLDS_FOR = timedelta(minutes=15)
LONGEST_LOOKUP_WAIT = timedelta(minutes=10)
SHORTEST_PAUSE = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(minutes=1)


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
        await self._wait_for_videos(ctx, pending, now)

        async with ctx.transaction() as connection:
            slot = await outbox.find_slot(
                connection, self.notification_id, pending.owner_id, settings.mail.per_hour
            )
        if not slot:
            return
        if (wait := (slot.due_at - await ctx.now()).total_seconds()) > 0:
            raise Release(wait, reason="gathering a digest")

        async with ctx.transaction() as connection:
            mail = await outbox.close_mail(
                connection, slot.mail_id, pending.owner_id, ZoneInfo(pending.timezone)
            )
        if not mail:
            return
        with holding(SMTP):
            await ctx.deps.client(Smtp).send(
                mail.recipient, to_bytes(mail, settings.mail.sender, settings.http.base_url)
            )
        await outbox.mark_sent(ctx.db, mail.id)

    async def _wait_for_videos(self, ctx: Context, pending: outbox.Pending, now: datetime) -> None:
        """Release the job for a while, until it is known what is withdrawn or upcoming."""
        since = now - LOOKUP_HOLDS_FOR
        videos = await outbox.unconfirmed_videos(
            ctx.db, self.notification_id, pending.mail_id, since
        )
        if not videos:
            return
        async with ctx.transaction():
            asked_at = await outbox.ask_for_lookup(ctx.db, self.notification_id, since, now)
            if asked_at == now:
                await ctx.dispatch_many(_lookups(videos))
        waited = now - asked_at
        if waited < LONGEST_LOOKUP_WAIT:
            pause = min(max(waited, SHORTEST_PAUSE), LONGEST_PAUSE)
            await outbox.postpone_digest(ctx.db, pending.mail_id, now + pause)
            title = platforms.get(videos[0].platform).title
            raise Release(pause, reason=f"asking {title} about its videos")


def _lookups(videos: list[outbox.UnconfirmedVideo]) -> list[Job]:
    # A video that was never counted has its lookup from its push or poll.
    stale = [video for video in videos if video.counted_at]
    jobs = []
    for platform in platforms.every():
        own = [video.external_id for video in stale if video.platform == platform.name]
        jobs += platform.video_lookups(own)
    return jobs
