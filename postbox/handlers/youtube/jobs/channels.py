"""Looking channels up, fifty to a call, and storing them with the day's metrics."""

from collections.abc import Collection, Sequence
from typing import Self

from postbox import Context, Fail
from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.owners.store.owners import RecordId
from postbox.handlers.profiles.missing import report_not_found
from postbox.handlers.profiles.store.profiles import ProfileSnapshot, store_profiles
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.client.resources import Channel
from postbox.handlers.youtube.jobs.quota import DATA, YouTubeApiJob, one_call
from postbox.handlers.youtube.store.channels import channel_ids


class RefreshSocialProfile(YouTubeApiJob):
    """Store a YouTube channel's details and today's metrics."""

    profile_id: RecordId

    chunk = IDS_PER_CALL
    chunk_wait = 1

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> list[Exception | None]:
        channels = await refresh_channels(ctx, [job.profile_id for job in jobs], share="refreshes")
        return [
            None if job.profile_id in channels else no_such_channel(job.profile_id) for job in jobs
        ]


def no_such_channel(profile_id: int) -> Fail:
    return Fail(f"profile {profile_id} is not a YouTube channel")


async def refresh_channels(ctx: Context, profile_ids: Sequence[int], share: str) -> Collection[int]:
    """Refresh up to fifty channels with one call, and return which of the profiles are channels."""
    wanted = await channel_ids(ctx.db, profile_ids)
    if wanted:
        async with one_call(ctx, DATA, share) as api:
            found = await api.channels(list(wanted.values()))
        await store_channels(ctx, found.values())
        gone = [profile_id for profile_id, channel_id in wanted.items() if channel_id not in found]
        if gone:
            await report_not_found(ctx, gone)
    return wanted.keys()


async def store_channels(ctx: Context, channels: Collection[Channel]) -> dict[str, int]:
    if not channels:
        return {}
    profile_ids = await store_profiles(ctx.db, [_snapshot(channel) for channel in channels])
    await digest_profiles(ctx.db, list(profile_ids.values()))
    return profile_ids


def _snapshot(channel: Channel) -> ProfileSnapshot:
    return ProfileSnapshot(
        platform="youtube",
        external_id=channel.id,
        handle=channel.handle,
        title=channel.title,
        description=channel.description,
        avatar_url=channel.avatar_url,
        declared_country=channel.country,
        declared_keywords=channel.keywords,
        followers=channel.subscribers,
        post_count=channel.videos,
        total_views=channel.views,
    )
