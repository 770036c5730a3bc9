import pytest

from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.owners.store.watchers import watch
from postbox.handlers.profiles.store.profiles import ProfileSnapshot, store_profile
from postbox.handlers.youtube.standin import YouTubeStandIn
from postbox.testing.servers import serve
from tests.handlers.instagram.support import Collector


@pytest.fixture
def youtube():
    return YouTubeStandIn()


@pytest.fixture
async def youtube_settings(youtube):
    async with serve(youtube.app) as url:
        yield youtube.settings(url)


@pytest.fixture
async def service(youtube_settings, start_service):
    return await start_service(youtube=youtube_settings, collectors={"pace": 0})


@pytest.fixture
async def collector(service):
    return Collector(await service.client_with("collector"))


@pytest.fixture
def add_profile(db):
    async def add(handle, description="", *, platform="instagram", watched=False, **details):
        details.setdefault("external_id", f"id-{handle}")
        snapshot = ProfileSnapshot(
            platform=platform, handle=handle, description=description, **details
        )
        profile_id = await store_profile(db, snapshot)
        await digest_profiles(db, [profile_id])
        if watched:
            await watch(db, [profile_id])
        return profile_id

    return add
