"""A simulated week on one default key: 50,000 channels that post twice a week, and 5,000 more
imported on day 3.

Run `python -m benchmarks.youtube.week [CHANNELS]`; the full size takes about half an hour. The real
jobs run against the stand-in, which counts quota itself, while the clock moves a minute at a time.
Daily budgets have their defaults. Rates are lifted, and routine feed polls and renewals, which cost
no quota, are left out.
"""

import asyncio
import sys
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import uvloop

from benchmarks.youtube.seeding import seed, subscription_of
from postbox.config import build_settings
from postbox.config.http import HttpSettings
from postbox.database import Queries
from postbox.database.private import PrivateServer
from postbox.handlers.discovery.jobs.related import QueueRelatedSearches
from postbox.handlers.imports.files.reading import read_urls
from postbox.handlers.imports.jobs import start_import
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.jobs.related import ProcessPendingYouTubeImports
from postbox.handlers.youtube.jobs.schedules import (
    ScheduleYouTubeRefreshes,
    ScheduleYouTubeVideoStats,
)
from postbox.handlers.youtube.standin import Channel, YouTubeStandIn, documents
from postbox.http.app import listen
from postbox.service.running import Service, open_service
from postbox.testing.servers import serve

sql = Queries(__file__)

DAYS = 7
IMPORT_HOUR = 2 * 24 + 12
MINUTES_BETWEEN_POSTS = 7 * 24 * 60 // 2
UNPACED = ("youtube-feeds", "youtube-research", "youtube-stats", "websub")
HOURLY_QUEUES = ["default", "imports-youtube", "imports-youtube-video", "youtube-feeds", "websub"]
RESEARCH_QUEUES = ["cross-platform-related", "youtube-related-channels"]


class Week:
    def __init__(self, service: Service, youtube: YouTubeStandIn, size: int) -> None:
        self.service = service
        self.youtube = youtube
        self.size = size
        self.start = datetime.now(UTC).replace(
            hour=0, minute=0, second=0, microsecond=0
        ) + timedelta(days=1)
        self.pushed = self.stored_at_push = 0
        self.channels = [
            youtube.add_channel(f"c{n}", description=f"topic{n % 997}")
            for n in range(size + size // 10)
        ]
        self.tracked = {channel.id for channel in self.channels[:size]}
        self.posting: defaultdict[int, list[Channel]] = defaultdict(list)
        for number, channel in enumerate(self.channels):
            minute = number * 7919 % MINUTES_BETWEEN_POSTS
            self.posting[minute].append(channel)
            for earlier in range(minute - 9 * MINUTES_BETWEEN_POSTS, 0, MINUTES_BETWEEN_POSTS):
                youtube.add_video(channel, published_at=self.start + timedelta(minutes=earlier))

    async def prepare(self) -> None:
        await seed(self.service.db, self.channels[: self.size], self.start)

    async def hour(self, hour: int) -> None:
        box = self.service.box
        await self._travel_to(hour * 60)
        await box.dispatch_many(
            [
                ScheduleYouTubeRefreshes(),
                ScheduleYouTubeVideoStats(),
                ProcessPendingYouTubeImports(),
            ]
        )
        if hour == IMPORT_HOUR:
            more = read_urls(channel.id for channel in self.channels[self.size :])
            await start_import(box, self.service.settings, more, "benchmark", None, None)
        await box.drain(HOURLY_QUEUES)
        if hour % 6 == 0:
            await box.dispatch(QueueRelatedSearches())
            await box.drain(RESEARCH_QUEUES)
        for minute in range(hour * 60, hour * 60 + 60):
            await self._travel_to(minute)
            posted = await asyncio.gather(
                *map(self._post, self.posting[minute % MINUTES_BETWEEN_POSTS])
            )
            self.pushed += len(pushed := list(filter(None, posted)))
            self.stored_at_push += await self.service.db.fetchval(sql.stored, pushed)
            await box.drain(["default"], concurrency=1)

    async def report(self, days_run: int) -> None:
        db = self.service.db
        api = self.youtube.api
        end = self.start + timedelta(days=days_run)
        days = sorted({day for day, _ in api.spent})
        print("Pacific day   data  stats  search  (the first and last are part days)")
        for day in days:
            print(
                f"{day}  {api.spent[day, 'data']:6,} "
                f"{api.spent[day, 'stats']:6,} {api.spent[day, 'search']:7,}"
            )
        print(
            f"requests over quota: {api.over_quota}; failed jobs: {await db.fetchval(sql.failed)}"
        )
        print(f"videos stored at their push: {self.stored_at_push:,} of {self.pushed:,}")
        print(
            "channel days without metrics: "
            f"{await db.fetchval(sql.missing_metrics, self.start, end):,}"
        )
        print(
            "video days without statistics: "
            f"{await db.fetchval(sql.missing_statistics, self.start, end):,}"
        )
        for done, finished_at in await db.fetch(sql.import_run):
            print(
                f"import: {done:,} done, "
                f"ended on day {finished_at and (finished_at - self.start).days + 1}"
            )
        # Not from the units spent: the last count of young videos takes whatever is left.
        counted = await self.service.db.fetchval(sql.counted_on, days[-2])
        fitting = len(self.channels) * api.quota["stats"] * IDS_PER_CALL // counted
        print(f"at the last full day's cost, the statistics budget fits {fitting:,} such channels")

    async def _travel_to(self, minute: int) -> None:
        moment = self.start + timedelta(minutes=minute)
        await self.service.box.travel(
            max(moment - await self.service.db.fetchval("select postbox.now()"), timedelta())
        )
        self.youtube.now = lambda: moment

    async def _post(self, channel: Channel) -> str | None:
        """Return the new video's id if it was pushed."""
        video = self.youtube.add_video(channel)
        if channel.id not in self.tracked:
            return video.id if await self.youtube.announce(video) else None
        subscription = subscription_of(channel, self.service.settings.http.public_url)
        body = documents.push(video)
        async with self.service.deps.session.post(
            subscription.callback, data=body, headers=subscription.sign(body)
        ):
            return video.id


@asynccontextmanager
async def open_week(size: int) -> AsyncIterator[Week]:
    youtube = YouTubeStandIn()
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder) / "postgres", durable=False).running() as database_url,
        listen(HttpSettings(port=0)) as listener,
    ):
        async with serve(youtube.app) as url:
            settings = {
                "database": {"url": database_url},
                "http": {"public_url": f"http://127.0.0.1:{listener.getsockname()[1]}"},
                "youtube": youtube.settings(url),
                "limits": {name: {"rate": 100_000, "per": 1} for name in UNPACED},
            }
            async with (
                open_service(build_settings(settings), migrate=True) as service,
                service.http(listener),
            ):
                week = Week(service, youtube, size)
                await week.prepare()
                yield week


async def main(size: int) -> None:
    async with open_week(size) as week:
        for hour in range(DAYS * 24):
            await week.hour(hour)
        await week.report(DAYS)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 50_000))
