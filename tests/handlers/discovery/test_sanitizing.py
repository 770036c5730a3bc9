import pytest

from postbox.handlers.discovery.jobs.sanitizing import SanitizeProfiles, batches_of
from postbox.handlers.discovery.settings import DiscoverySettings
from postbox.handlers.discovery.store.sanitizing import low_value_profiles
from postbox.handlers.owners.store.watchers import watch
from postbox.handlers.profiles.store.videos import VideoSnapshot, store_videos

AGE = """
    update creators.profiles
    set last_post_at = now() - make_interval(days => $2),
        first_seen_at = now() - make_interval(days => $3)
    where id = $1
"""
INACTIVE = "select handle, deactivation_reason from creators.profiles where not active"


@pytest.fixture
def add_silent_profile(db, add_profile):
    async def add(handle, *, followers=99, silent_days=181, known_days=31, **details):
        profile_id = await add_profile(handle, followers=followers, **details)
        await db.execute(AGE, profile_id, silent_days, known_days)
        return profile_id

    return add


async def test_only_a_profile_that_meets_every_condition_is_deactivated(
    service, db, add_silent_profile
):
    await add_silent_profile("low.value")
    await add_silent_profile("watched", watched=True)
    await add_silent_profile("followed", followers=100)
    await add_silent_profile("hidden.count", followers=None)
    await add_silent_profile("posting", silent_days=179)
    await add_silent_profile("no.known.post", silent_days=None)
    await add_silent_profile("new", known_days=29)
    await add_silent_profile("private", is_private=True)
    undated = await add_silent_profile("undated.post")
    await store_videos(db, [VideoSnapshot(profile_id=undated, external_id="1")])

    await service.box.dispatch(SanitizeProfiles())
    await service.drain()

    reason = "sanitized: not watched, under 100 followers, no post for 180 days"
    assert [tuple(row) for row in await db.fetch(INACTIVE)] == [("low.value", reason)]


async def test_a_profile_that_gained_a_watcher_after_being_queued_stays_active(
    service, db, add_silent_profile
):
    wanted = await add_silent_profile("wanted")
    _ = await add_silent_profile("unwanted")
    await service.box.dispatch_many(batches_of(await low_value_profiles(db, DiscoverySettings())))

    await watch(db, [wanted])
    await service.drain()

    assert [row["handle"] for row in await db.fetch(INACTIVE)] == ["unwanted"]
