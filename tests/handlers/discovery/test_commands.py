import json

import pytest

from tests.handlers.instagram.support import items, post


@pytest.fixture
def postbox(project, database_url):
    project.environ |= {"DATABASE_URL": database_url, "POSTBOX_CREATORS__ENABLED": "true"}
    return project.output


async def test_a_dry_run_lists_what_sanitizing_then_deactivates(service, db, add_profile, postbox):
    await add_profile("low.value", followers=3)
    await db.execute(
        "update creators.profiles set last_post_at = '2020-01-01', first_seen_at = '2020-01-01'"
    )

    listed = json.loads(postbox("profiles:sanitize", "--dry-run", "--json"))
    await service.drain()
    assert [profile["handle"] for profile in listed] == ["low.value"]
    assert await db.fetchval("select active from creators.profiles")

    postbox("profiles:sanitize")
    await service.drain()
    assert not await db.fetchval("select active from creators.profiles")


async def test_recalculating_takes_in_what_changed_since(service, add_profile, postbox):
    mira = await add_profile("mira", "@jon", followers=100)
    await add_profile("jon")
    await post(service, f"/api/profiles/{mira}/related")
    await service.drain()
    await add_profile("jon", followers=100)

    postbox("related:recalculate")
    await service.drain()

    assert [
        relation["score"] for relation in await items(service, f"/api/profiles/{mira}/related")
    ] == [30]
