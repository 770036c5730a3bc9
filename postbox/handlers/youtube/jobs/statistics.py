"""Daily statistics of recent videos, and the full sync of a channel's uploads."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from postbox import Context, Fail, Held, Hold, Job, Release
from postbox.database import Database
from postbox.handlers.owners.store.owners import RecordId
from postbox.handlers.profiles.store.videos import store_statistics, store_videos_with_statistics
from postbox.handlers.youtube.client.api import StalePageToken
from postbox.handlers.youtube.jobs.channels import no_such_channel
from postbox.handlers.youtube.jobs.quota import DATA, STATS, YouTubeApiJob, one_call, per_call
from postbox.handlers.youtube.jobs.videos import mark_absent, snapshot_of
from postbox.handlers.youtube.store import full_syncs
from postbox.handlers.youtube.store.channels import (
    channel_ids,
    save_uploads_page,
    uploads_page,
    videos_to_count,
)
from postbox.outbound.errors import Retryable

CHANNELS_PER_CHUNK = 200  # only a chunk's last call is part empty, so large chunks waste little
PAGES_PER_RUN = 100


class SyncYouTubeVideoStats(YouTubeApiJob):
    """Store today's statistics of a channel's recent videos, or with `full` of all its uploads."""

    profile_id: RecordId
    full: bool = False

    tries = 5
    timeout = 600
    retry_for = timedelta(hours=24)
    unique = True  # with `full` in the key, or a routine job would swallow a program's request
    chunk = CHANNELS_PER_CHUNK
    chunk_wait = 1

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> list[Exception | None]:
        channels = await channel_ids(ctx.db, [job.profile_id for job in jobs])
        wanted = await full_syncs.wanted(ctx.db) | {job.profile_id for job in jobs if job.full}
        # A full sync may wait days for its budget, and no routine run can be queued meanwhile.
        stopped = await _count_recent(ctx, list(channels))
        full = (channels.keys() & wanted) - stopped.keys()
        stopped |= await _sync_uploads(ctx, {id: channels[id] for id in full})
        others = [job.profile_id for job in jobs if job.profile_id not in channels]
        stopped |= {profile_id: no_such_channel(profile_id) for profile_id in others}
        return [stopped.get(job.profile_id) for job in jobs]

    async def cancelled(self, ctx: Context) -> None:
        """End the channel's full sync, or the next hour's schedule would queue it again."""
        if not await ctx.box.jobs.holder(self):
            await full_syncs.finish(ctx.db, self.profile_id)


async def sync_jobs(db: Database, profile_ids: Sequence[int], full: bool) -> list[Job]:
    """The jobs to dispatch. A full sync is noted first, so it joins a channel's routine job."""
    if full:
        await full_syncs.request(db, profile_ids)
    return [SyncYouTubeVideoStats(profile_id=profile_id) for profile_id in profile_ids]


async def _count_recent(ctx: Context, profile_ids: Sequence[int]) -> dict[int, Exception]:
    """Count the channels' recent videos, and return why each unfinished one was stopped.

    What was counted today is not paid for again.
    """
    videos = await videos_to_count(ctx.db, profile_ids, ctx.deps.settings.youtube)
    stopped: dict[int, Exception] = {}
    groups = list(per_call(videos))
    for number, group in enumerate(groups):
        try:
            async with one_call(ctx, STATS) as api:
                found = await api.statistics([video.external_id for video in group])
        except Fail as error:
            stopped |= {video.profile_id: error for video in group}
            continue
        except (Held, Hold, Retryable) as error:
            return stopped | {video.profile_id: error for rest in groups[number:] for video in rest}
        counted = [
            snapshot_of(found[v.external_id], v.profile_id) for v in group if v.external_id in found
        ]
        await store_statistics(ctx.db, counted)
        await mark_absent(ctx, [video for video in group if video.external_id not in found])
    return stopped


async def _sync_uploads(ctx: Context, channels: dict[int, str]) -> dict[int, Exception]:
    """Read a bounded number of pages of uploads, so that large channels cause no timeout."""
    stopped: dict[int, Exception] = {}
    pages_left = PAGES_PER_RUN
    for number, (profile_id, channel_id) in enumerate(channels.items()):
        try:
            has_more = True
            while has_more:
                if not pages_left:
                    raise Release(0, "more pages of uploads follow")
                pages_left -= 1
                has_more = await _sync_next_page(ctx, profile_id, channel_id)
            await full_syncs.finish(ctx.db, profile_id)
        except Fail as error:
            await full_syncs.finish(ctx.db, profile_id)
            stopped[profile_id] = error
        except Retryable as error:
            stopped[profile_id] = error
        except (Held, Hold, Release) as error:
            return stopped | dict.fromkeys(list(channels)[number:], error)
    return stopped


async def _sync_next_page(ctx: Context, profile_id: int, channel_id: str) -> bool:
    """Go on to the very end: a video published long after its upload sits deep in the list."""
    page = await uploads_page(ctx.db, profile_id)
    async with one_call(ctx, DATA, "backfill") as api:
        try:
            ids, next_page = await api.uploads(channel_id, page)
        except StalePageToken:
            await save_uploads_page(ctx.db, profile_id, None)
            raise Retryable(
                "YouTube no longer knows the place in the uploads, so the sync starts again"
            ) from None
    if ids:
        async with one_call(ctx, DATA, "backfill") as api:
            found = await api.videos(ids)
        await store_videos_with_statistics(
            ctx.db, [snapshot_of(video, profile_id) for video in found.values()]
        )
    await save_uploads_page(ctx.db, profile_id, next_page)
    return next_page is not None
