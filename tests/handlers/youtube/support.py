"""A real service beside the YouTube stand-in, on one clock."""

from datetime import UTC, datetime, timedelta

from postbox.handlers.youtube.standin import USUAL_FEED_OUTAGE, YouTubeStandIn

FAST = {"rate": 10_000, "per": 1}
UNPACED = dict.fromkeys(
    ("youtube-feeds", "youtube-pages", "youtube-research", "youtube-stats", "websub"), FAST
)


class Tube(YouTubeStandIn):
    def __init__(self):
        super().__init__()
        self.service = None
        self.mailbox = None
        self.feed_outage = USUAL_FEED_OUTAGE
        self._ahead = timedelta()
        self.now = lambda: datetime.now(UTC) + self._ahead

    @property
    def db(self):
        return self.service.db

    async def travel(self, **duration):
        self._ahead += timedelta(**duration)
        await self.service.travel(timedelta(**duration).total_seconds())

    async def travel_to(self, moment):
        await self.travel(seconds=(moment - self.now()).total_seconds())

    async def later(self, **duration):
        await self.travel(**duration)
        await self.service.drain()

    async def run(self, *jobs):
        ids = await self.service.box.dispatch_many(jobs)
        await self.service.drain()
        return ids

    async def get(self, path):
        async with self.service.client.get(path) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    async def start_import(self, urls, **options):
        async with self.service.client.post(
            "/api/imports", json={"urls": urls, **options}
        ) as response:
            assert response.status == 202, await response.text()
            run_id = (await response.json())["id"]
        await self.service.drain()
        return run_id

    async def track(self, *channels):
        """Import channels, and return the first one's profile id."""
        await self.start_import([channel.id for channel in channels])
        return await self.db.fetchval(
            "select id from creators.profiles where external_id = $1", channels[0].id
        )

    async def stored_videos(self):
        return {
            row["external_id"]: row for row in await self.db.fetch("select * from creators.videos")
        }

    async def jobs(self, name):
        return await self.db.fetch("select * from postbox.jobs where name = $1 order by id", name)

    async def notifications(self):
        return await self.db.fetchval(
            "select count(*) from creators.notifications where kind = 'video'"
        )
