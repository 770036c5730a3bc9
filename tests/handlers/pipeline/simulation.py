"""Runs the real schedules and jobs through the weeks of a made-up world, on a moved clock."""

import random
from datetime import timedelta

from postbox.handlers.instagram.jobs.scrape import InstagramScrape
from postbox.handlers.instagram.standin.collector import ScriptedCollector
from postbox.handlers.instagram.standin.site import Account
from postbox.handlers.owners.store import owners, watchers
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from tests.handlers.pipeline.world import DAYS, DOWNTIME

# Those that bring in no count. Videos arrive by push.
IDLE_SCHEDULES = (
    "DiscoverProfilesFromLinks",
    "ProcessPendingYouTubeImports",
    "QueueLanguageDetection",
    "QueueOgImages",
    "QueueRelatedSearches",
    "QueueTagConsolidation",
    "ScheduleYouTubeFeedPolls",
)
SETTINGS = {
    "schedules": {name: {"enabled": False} for name in IDLE_SCHEDULES},
    "collectors": {"pace": 0},
}
FIRST_HOUR = 10
PRO_WATCHES = (3.5, 20.5)
DAYS_UNTIL_WITHDRAWN = 3


class Simulation:
    def __init__(self, tube, creators, seed):
        self.tube = tube
        self.creators = creators
        self.rng = random.Random(seed)
        self.midnight = tube.now().replace(hour=0, minute=0, second=0, microsecond=0)
        self.time = FIRST_HOUR / 24
        self.channels = {}
        self.accounts = {}
        self.videos = []
        self.ids = {}
        self.trending = {}  # day: profile ids
        self.collector = None
        # The slowest channels, which a PRO owner watches for a while.
        self.favourites = sorted(creators[30:200], key=lambda creator: creator.pace)[:20]
        self.pro_workspace = None
        self.pro_watchers = []

    def at(self, time):
        return self.midnight + timedelta(days=time)

    def day_number(self, date):
        return (date - self.midnight.date()).days

    async def run(self):
        await self._import_everyone()
        while self.time < DAYS + 0.05:
            before = self.time
            await self._pass_time()
            await self._move_world()
            await self._change_watchers(before)
            await self._look_twice()
            await self.tube.service.drain(schedules=True)
            await self._collect()
            if int(before - 0.05) != int(self.time - 0.05):
                await self._note_trending()

    async def _import_everyone(self):
        for number, creator in enumerate(self.creators):
            if creator.platform == "youtube":
                self.channels[creator] = self.tube.add_channel(creator.handle)
            else:
                self.accounts[creator.handle] = Account(id=str(number), username=creator.handle)
        service = self.tube.service
        token = await service.token("collector")
        self.collector = ScriptedCollector(
            await service.client_with(None), "", token, self.accounts
        )
        await self._move_world()
        await self.tube.start_import(
            [channel.id for channel in self.channels.values()]
            + [f"https://www.instagram.com/{handle}/" for handle in self.accounts]
        )
        await self._collect(share=1)
        ids = dict(await self.tube.db.fetch("select handle, id from creators.profiles"))
        self.ids = {creator: ids[creator.handle] for creator in self.creators}

    async def _pass_time(self):
        """One to five hours, so that schedules fire late and skip ticks."""
        self.time += self.rng.uniform(1, 5) / 24
        if DOWNTIME[0] < self.time < DOWNTIME[1]:
            self.time = DOWNTIME[1]
        # The clock runs on while jobs do. Stay clear of midnight, so that no run's speed matters.
        if self.time % 1 > 0.99:
            self.time += 0.02
        await self.tube.travel_to(self.at(self.time))

    async def _move_world(self):
        time = self.time
        for creator in self.creators:
            followers = int(creator.followers(time))
            if channel := self.channels.get(creator):
                channel.subscribers = followers if time < creator.hides else None
                channel.views = 100 * followers
                channel.terminated = time >= creator.deleted
                await self._publish(creator, channel)
            elif time >= creator.deleted:
                self.accounts.pop(creator.handle, None)
            else:
                self.accounts[creator.handle].followers = followers
        for upload, video in self.videos:
            video.likes = upload.likes(time)
            video.views = 20 * video.likes
            if upload.kind == "withdrawn" and time > upload.published + DAYS_UNTIL_WITHDRAWN:
                self.tube.withdraw(video)

    async def _publish(self, creator, channel):
        published = [upload for upload, video in self.videos if video.channel_id == channel.id]
        for upload in creator.uploads:
            if upload.published <= self.time and upload not in published:
                video = await self.tube.publish(
                    channel, published_at=self.at(upload.published), comments=0
                )
                if upload.kind in ("premiere", "stream"):
                    video.starts_at = self.at(upload.released)
                if upload.kind == "stream":
                    video.ends_at = video.starts_at + timedelta(hours=9)
                self.videos.append((upload, video))

    async def _change_watchers(self, before):
        db = self.tube.db
        if before < PRO_WATCHES[0] <= self.time:
            owner = await owners.create_owner(db, owners.OwnerFields(name="Pro", pro=True))
            self.pro_workspace = await owners.create_workspace(db, owner.id, "Favourites")
            ids = [self.ids[creator] for creator in self.favourites]
            self.pro_watchers = [
                await watchers.create_watcher(db, self.pro_workspace.id, "Some", some)
                for some in (ids, ids[:5])
            ]
        if before < PRO_WATCHES[1] <= self.time:
            await owners.remove(db, "watcher", self.pro_watchers[0].id)

    async def _look_twice(self):
        channels = self.rng.sample(list(self.channels), 3)
        await self.tube.service.box.dispatch_many(
            [
                *(RefreshSocialProfile(profile_id=self.ids[creator]) for creator in channels),
                InstagramScrape(username=self.rng.choice(list(self.accounts))),
            ]
        )

    async def _collect(self, share=0.7):
        """The collector is often away, and on some days it cannot read some accounts."""
        if self.rng.random() > share:
            return
        unreadable = {
            creator.handle for creator in self.creators if int(self.time) in creator.unreadable_days
        }
        while jobs := await self.collector.lease(limit=10):
            for job in jobs:
                if job["payload"]["handle"] not in unreadable:
                    assert await self.collector.answer(job) < 300

    async def _note_trending(self):
        page = await self.tube.get("/api/trending?limit=1000")
        self.trending[int(self.time) - 1] = {one["profile_id"] for one in page["items"]}
