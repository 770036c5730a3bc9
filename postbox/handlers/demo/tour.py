"""Uses the service as its users and schedules would, until every built-in job has run."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import aiohttp
import anyio

from postbox import Job, chain
from postbox.database import Queries
from postbox.handlers.ai.jobs.descriptions import (
    AssessDescriptionQuality,
    TranslateProfileDescription,
)
from postbox.handlers.ai.jobs.detection import QueueLanguageDetection
from postbox.handlers.ai.jobs.tags import QueueTagConsolidation
from postbox.handlers.demo.cast import make_creator
from postbox.handlers.demo.history import add_past_totals
from postbox.handlers.demo.outside import Outside
from postbox.handlers.demo.shop import ChargeCard, ShipOrder
from postbox.handlers.discovery.jobs.links import DiscoverProfilesFromLinks
from postbox.handlers.discovery.jobs.sanitizing import SanitizeProfiles
from postbox.handlers.discovery.store import relations
from postbox.handlers.instagram.jobs.daily import QueueInstagramDailyScrapes
from postbox.handlers.instagram.jobs.related import RecalculateRelatedInstagramScores
from postbox.handlers.matomo.jobs import TrackMatomoPageView
from postbox.handlers.pipeline.jobs.run import start_run
from postbox.handlers.previews.jobs import QueueOgImages
from postbox.handlers.profiles.jobs import ScheduleInactiveProfileRetries
from postbox.handlers.profiles.store import profiles
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.jobs.related import ProcessPendingYouTubeImports
from postbox.handlers.youtube.jobs.statistics import SyncYouTubeVideoStats
from postbox.handlers.youtube.jobs.subscriptions import ScheduleYouTubeSubscriptions
from postbox.service.running import Service

sql = Queries(__file__)

PIPELINE_DAYS = 3
CARDS = 6


@dataclass
class Tour:
    service: Service
    outside: Outside
    admin: aiohttp.ClientSession
    profile_ids: dict[str, int]
    now: datetime

    async def run(self, say: Callable[[str], None]) -> None:
        steps = (
            self.clean_up,
            self.refresh,
            self.import_two,
            self.push,
            self.enrich,
            self.relate,
            self.score,
            self.sell,
        )
        for step in steps:
            say(str(step.__doc__))
            await step()
            await self._settle()
        for failure in await self.service.db.fetch(sql.failed):
            say(f"{failure['name']} failed: {failure['error']}")
        ((jobs, kinds),) = await self.service.db.fetch(sql.succeeded)
        say(f"Done: {jobs} jobs of {kinds} kinds succeeded.")
        mails = len(self.outside.mailbox.messages)
        say(f"Mails so far: {mails}. Those about videos follow when YouTube has been asked.")

    async def clean_up(self) -> None:
        """Retiring a silent account, and retrying a channel that was missing"""
        await self._queue(SanitizeProfiles(), ScheduleInactiveProfileRetries())

    async def refresh(self) -> None:
        """Subscribing to pushes, and reading today's counts from YouTube and a collector"""
        channels = [
            self.profile_ids[id] for id in self.outside.youtube.channels if id in self.profile_ids
        ]
        await self._queue(
            ScheduleYouTubeSubscriptions(),
            QueueInstagramDailyScrapes(),
            *(
                job(profile_id=id)
                for job in (RefreshSocialProfile, SyncYouTubeVideoStats)
                for id in channels
            ),
        )

    async def import_two(self) -> None:
        """Importing a YouTube channel and an Instagram profile"""
        bio = (
            "Ich backe jeden Tag Brot mit Sauerteig.\n"
            "https://youtube.com/@mirasgarten https://instagram.com/mira.reist"
        )
        self._add(True, "mirabackt", "Mira backt", bio)
        self._add(
            False,
            "mira.backt",
            "Mira backt",
            "Brot und Brezeln für alle\nhttps://youtube.com/@mirabackt",
        )
        self._add(True, "mirasgarten", "Miras Garten", "Gemüse und Kräuter für jeden Balkon")
        self._add(False, "mira.reist", "Mira reist", "Reisen mit dem Zug")
        urls = ["https://www.youtube.com/@mirabackt", "https://www.instagram.com/mira.backt/"]
        await self._call("POST", "/api/imports", {"urls": urls})

    async def push(self) -> None:
        """Publishing a video on every channel, which the hub pushes"""
        for channel in list(self.outside.youtube.channels.values()):
            await self.outside.youtube.publish(channel, f"Episode {len(channel.uploads) + 1}")

    async def enrich(self) -> None:
        """Detecting languages; scoring and translating descriptions; merging tags"""
        await self._queue(QueueLanguageDetection())
        await self._settle()
        for job in (AssessDescriptionQuality, TranslateProfileDescription):
            await self._queue(*await job.due(self.service.db, self.service.deps, limit=1000))
        await self._queue(QueueTagConsolidation())

    async def relate(self) -> None:
        """Approving a link, following the others, and finding related profiles"""
        db = self.service.db
        settings = self.service.settings
        mira = await profiles.find_by_handle(db, "youtube", "mirabackt")
        links = (await self._call("GET", f"/api/links?profile_id={mira}"))["items"]
        await self._call("POST", f"/api/links/{links[0]['id']}/approve")
        await self._queue(DiscoverProfilesFromLinks())
        for profile_id in list(self.profile_ids.values())[:10]:
            await self._call("POST", f"/api/profiles/{profile_id}/related")
        await self._settle()

        # A channel of which only the id is known, as when the budget ran out in the middle of a
        # search.
        pending = await profiles.ensure_profiles(
            db, "youtube", [self._add(True, "roggen", "Roggen", "Sauerteig Brot")]
        )
        await relations.relate(db, settings.discovery, mira or 0, list(pending.values()), True)
        accounts = await relations.profiles_with_relations(db, "instagram")
        await self._queue(
            ProcessPendingYouTubeImports(),
            *(RecalculateRelatedInstagramScores(profile_id=id) for id in accounts),
        )

    async def score(self) -> None:
        """Running the pipeline, rendering preview cards, and counting a page view"""
        await add_past_totals(self.service.db, self.now.date() - timedelta(days=PIPELINE_DAYS))
        for age in range(PIPELINE_DAYS, 0, -1):
            await start_run(
                self.service.box, self.service.settings, self.now.date() - timedelta(days=age)
            )
            await self._settle()
        await self._queue(
            QueueOgImages(at_most=CARDS),
            TrackMatomoPageView(url=self.service.settings.http.base_url),
        )
        await self._call("GET", "/api/owners/1/snapshot")

    async def sell(self) -> None:
        """Running a shop's own jobs, two of which fail on purpose"""
        await self._call("PUT", "/api/marks/monitored-tag?value=customer:mira")
        cards = [
            ("mira", "valid-4242"),
            ("jonas", "expired-0069"),
            ("mira", "expired-0119"),
            ("noor", "valid-1881"),
        ]
        for order, (customer, card) in enumerate(cards, 1001):
            charge = ChargeCard(order=order, customer=customer, card=card)
            await self.service.box.dispatch(
                chain(charge, ShipOrder(order=order), name=f"order {order}")
            )

    def _add(self, on_youtube: bool, handle: str, name: str, bio: str) -> str:
        return self.outside.add(make_creator(on_youtube, handle, name, bio, self.now), self.now)[0]

    async def _queue(self, *jobs: Job) -> None:
        await self.service.box.dispatch_many(jobs)

    async def _call(self, method: str, path: str, body: object = None) -> Any:
        async with self.admin.request(method, path, json=body, raise_for_status=True) as response:
            return await response.json() if response.status != 204 else None

    async def _settle(self) -> None:
        while await self.service.db.fetchval(sql.busy):
            await anyio.sleep(0.05)
