"""Notifications wait here. The flood guard gives each a mail of its own, or a place in a digest."""

from datetime import datetime, time
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
from asyncpg import Record

from postbox.database import Database, Queries, to_json
from postbox.handlers import platforms
from postbox.handlers.mail.message import Mail
from postbox.handlers.mail.news import News, NewVideo, Wording
from postbox.handlers.mail.quiet_hours import quiet_ends
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

LISTED_IN_DIGEST = 100


class Pending(msgspec.Struct):
    owner_id: int
    mail_id: UUID | None
    due_at: datetime | None
    timezone: str
    quiet_from: time | None
    quiet_until: time | None

    def quiet_ends(self, now: datetime) -> datetime | None:
        if self.quiet_from is None or self.quiet_until is None:
            return None
        return quiet_ends(now, ZoneInfo(self.timezone), self.quiet_from, self.quiet_until)


class UnconfirmedVideo(msgspec.Struct):
    platform: PlatformName
    external_id: str
    counted_at: datetime | None


class Slot(msgspec.Struct):
    mail_id: UUID
    due_at: datetime


async def add(
    db: Database, news: News, key: str, *, owner_id: int | None, profile_id: int | None
) -> list[int]:
    """Note news for an owner, or for all who watch a profile.

    Those who have had this key are left out.
    """
    return [row["id"] for row in await db.fetch(sql.add, owner_id, profile_id, to_json(news), key)]


async def pending(db: Database, notification_id: int) -> Pending | None:
    """None once it is sent or gathered, its video is withdrawn, or its owner wants no mail."""
    row = await db.fetchrow(sql.pending, notification_id)
    return Pending(**row) if row else None


async def unconfirmed_videos(
    db: Database, notification_id: int, mail_id: UUID | None, since: datetime
) -> list[UnconfirmedVideo]:
    """The videos of a notification or its digest that their platform has not shown `since`."""
    rows = await db.fetch(sql.unconfirmed_videos, notification_id, mail_id, since)
    return [UnconfirmedVideo(**row) for row in rows]


async def ask_for_lookup(
    db: Database, notification_id: int, since: datetime, now: datetime
) -> datetime:
    """Return when the wait for a lookup began. One from before `since` begins again `now`."""
    asked_at: datetime | None = await db.fetchval(sql.ask_for_lookup, notification_id, since, now)
    return asked_at or now


async def find_slot(
    db: Database, notification_id: int, owner_id: int, per_hour: int
) -> Slot | None:
    """The mail that this notification is to send, or None if it is part of another's digest.

    Needs a transaction.
    """
    await db.execute(sql.lock_recipient, owner_id)
    found = await pending(db, notification_id)
    if found and found.mail_id and found.due_at:
        return Slot(found.mail_id, found.due_at)
    if not found or await db.fetchval(sql.join_digest, notification_id):
        return None
    (row,) = await db.fetch(sql.open_mail, notification_id, owner_id, per_hour)
    return Slot(**row)


async def postpone_digest(db: Database, mail_id: UUID | None, until: datetime) -> None:
    """So that it counts toward the hour in which it really goes out."""
    await db.execute(sql.postpone_digest, mail_id, until)


async def close_mail(db: Database, mail_id: UUID, owner_id: int, zone: ZoneInfo) -> Mail | None:
    """Fix what the mail holds, and return it, or None if all is withdrawn. Needs a transaction."""
    await db.execute(sql.lock_recipient, owner_id)
    (envelope,) = await db.fetch(sql.close_mail, mail_id)
    rows = await db.fetch(sql.items, mail_id, LISTED_IN_DIGEST)
    if not rows:
        return None
    items = [_worded(row, zone) for row in rows]
    return Mail(**envelope, items=items, count=rows[0]["count"])


def _worded(item: Record, zone: ZoneInfo) -> Wording:
    news: News = msgspec.json.decode(item["facts"], type=News)
    if isinstance(news, NewVideo):
        news.url = platforms.get(item["platform"]).video_url(news.external_id)
        if news.starts_at:
            news.starts_at = news.starts_at.astimezone(zone)
    return news.worded(item["profile"])


async def mark_sent(db: Database, mail_id: UUID) -> None:
    await db.execute(sql.mark_sent, mail_id)


async def is_subscribed(db: Database, token: UUID) -> bool | None:
    """None for a token that is nobody's."""
    subscribed: bool | None = await db.fetchval(sql.is_subscribed, token)
    return subscribed


async def unsubscribe(db: Database, token: UUID) -> None:
    await db.execute(sql.unsubscribe, token)


async def unsubscribed_at(db: Database, owner_id: int) -> datetime | None:
    at: datetime | None = await db.fetchval(sql.unsubscribed_at, owner_id)
    return at


async def resubscribe(db: Database, owner_id: int) -> bool:
    return bool(await db.fetchval(sql.resubscribe, owner_id))
