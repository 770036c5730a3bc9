"""Sixty days of past observations, stored through the functions that store real ones."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from postbox.database import Database, Queries
from postbox.handlers.demo.cast import DAYS, Creator, make_cast, make_creator
from postbox.handlers.demo.outside import Outside
from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.owners.store import watchers
from postbox.handlers.owners.store.owners import DEFAULT_OWNER, DEFAULT_WORKSPACE
from postbox.handlers.pipeline.store import rollups
from postbox.handlers.profiles.store import profiles, videos
from postbox.handlers.profiles.store.profiles import group_by_platform
from postbox.handlers.youtube.store.channels import start_following

sql = Queries(__file__)


@dataclass
class Placed:
    creator: Creator
    external_id: str
    post_ids: list[str]


async def seed(db: Database, outside: Outside, now: datetime) -> dict[str, int]:
    """Returns the profile ids of the watched creators, by their platforms' ids."""
    cast = [Placed(creator, *outside.add(creator, now)) for creator in make_cast(now)]
    for day in range(DAYS):
        ids = await _observe(db, cast, day, now - timedelta(days=DAYS - day))
    await watchers.watch(db, list(ids.values()))
    by_platform = await group_by_platform(db, list(ids.values()))
    await start_following(db, by_platform["youtube"])
    await digest_profiles(db, list(ids.values()))
    await _add_loose_ends(db, outside, now)
    await db.execute(sql.backdate, now - timedelta(days=DAYS + 1))
    return ids


async def add_past_totals(db: Database, last_day: date) -> None:
    """The default owner's rollups, which are quicker to make than whole runs of the pipeline."""
    await rollups.store_for_owner(db, DEFAULT_OWNER, last_day, DAYS)
    watcher_ids = [watcher.id for watcher in await watchers.list_watchers(db)]
    for day in rollups.days_up_to(last_day, DAYS):
        await rollups.store(db, day, "workspace", [DEFAULT_WORKSPACE])
        await rollups.store(db, day, "watcher", watcher_ids)


async def _observe(db: Database, cast: list[Placed], day: int, at: datetime) -> dict[str, int]:
    ids = await profiles.store_profiles(db, [_profile(placed, day, at) for placed in cast])
    snapshots = [video for placed in cast for video in _posts(placed, ids[placed.external_id], at)]
    await videos.store_videos_with_statistics(db, snapshots, at)
    return ids


def _profile(placed: Placed, day: int, at: datetime) -> profiles.ProfileSnapshot:
    creator = placed.creator
    posts = [post for post in creator.posts if post.published_at <= at]
    return profiles.ProfileSnapshot(
        platform="youtube" if creator.on_youtube else "instagram",
        external_id=placed.external_id,
        handle=creator.handle,
        title=creator.name,
        description=creator.bio,
        followers=creator.followers[day],
        post_count=len(posts),
        total_views=sum(post.counts(at)[0] for post in posts) if creator.on_youtube else None,
        observed_at=at,
    )


def _posts(placed: Placed, profile_id: int, at: datetime) -> list[videos.VideoSnapshot]:
    snapshots = []
    for episode, (post, post_id) in enumerate(
        zip(placed.creator.posts, placed.post_ids, strict=True), 1
    ):
        if at - timedelta(days=30) < post.published_at <= at:
            views, likes, comments = post.counts(at)
            snapshots.append(
                videos.VideoSnapshot(
                    profile_id=profile_id,
                    external_id=post_id,
                    title=f"Episode {episode}",
                    published_at=post.published_at,
                    views=views if placed.creator.on_youtube else None,
                    likes=likes,
                    comments=comments,
                )
            )
    return snapshots


async def _add_loose_ends(db: Database, outside: Outside, now: datetime) -> None:
    """Give the upkeep jobs work: a channel that was missing, and a tiny, silent account."""
    back_id, _ = outside.add(
        make_creator(True, "backagain", "Back Again", "Hiking trips", now), now
    )
    back = await profiles.store_profile(
        db, profiles.ProfileSnapshot(platform="youtube", external_id=back_id)
    )
    await profiles.deactivate(db, [back], profiles.NOT_FOUND)
    await db.execute(sql.make_retry_due, back, now)

    silent = await profiles.store_profile(
        db,
        profiles.ProfileSnapshot(
            platform="instagram", external_id="1", handle="gonequiet", followers=12
        ),
    )
    last_post = videos.VideoSnapshot(
        profile_id=silent, external_id="1", published_at=now - timedelta(days=400)
    )
    await videos.store_videos(db, [last_post])
