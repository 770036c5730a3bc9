import pytest

from postbox.creators.digest import digest_profiles
from postbox.creators.profiles import ProfileSnapshot, store_profile
from postbox.creators.watchers import watch


@pytest.fixture
def add_profile(db):
    async def add(handle, description="", *, platform="instagram", watched=False, **details):
        details.setdefault("external_id", f"id-{handle}")
        snapshot = ProfileSnapshot(platform=platform, handle=handle, description=description, **details)
        profile_id = await store_profile(db, snapshot)
        await digest_profiles(db, [profile_id])
        if watched:
            await watch(db, [profile_id])
        return profile_id

    return add
