"""Channels that have been tracked for a while. Each one's callback token and secret are its id."""

from collections.abc import Sequence
from datetime import datetime

from postbox.database import Database, Queries
from postbox.handlers.youtube.standin import Channel
from postbox.handlers.youtube.standin.hub import Subscription

sql = Queries(__file__)


async def seed(db: Database, channels: Sequence[Channel], now: datetime) -> None:
    await db.execute(sql.channels, [channel.id for channel in channels], now)
    if videos := [
        (v.channel_id, v.id, v.published_at) for channel in channels for v in channel.uploads
    ]:
        await db.execute(sql.videos, *zip(*videos, strict=True))
    await db.execute("analyze")


def subscription_of(channel: Channel, url: str) -> Subscription:
    return Subscription(f"{url}/websub/{channel.id}", channel.id, datetime.max)  # noqa: DTZ901
