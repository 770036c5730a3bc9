from postbox.handlers.discovery.jobs.related import QueueRelatedSearches
from tests.handlers.instagram.support import DAY, get, items, post, start_import

BAKING = "sourdough rye spelt"


async def test_an_import_finds_relations_on_both_platforms(service, collector, add_profile):
    await add_profile("jon", BAKING)
    await add_profile("mira", platform="youtube")
    await start_import(service, "mira")

    await collector.scrape(biography=BAKING)
    await service.drain()

    profile_id = await service.db.fetchval(
        "select id from creators.profiles where external_id = '9001'"
    )
    related = await items(service, f"/api/profiles/{profile_id}/related")
    assert [(relation["platform"], relation["reasons"]) for relation in related] == [
        ("instagram", [{"signal": "keywords", "points": 24, "detail": "rye, sourdough, spelt"}]),
        ("youtube", [{"signal": "name", "points": 20, "detail": "the same handle"}]),
    ]


async def test_a_click_searches_at_once_and_relations_come_in_pages(service, add_profile):
    mira = await add_profile("mira", "@ann @bob instagram.com/cat")
    for handle in ("ann", "bob", "cat"):
        await add_profile(handle)
    path = f"/api/profiles/{mira}/related"

    assert (await post(service, path)).status == 202
    await service.drain()

    first = await get(service, path, limit=2)
    listed = first["items"] + await items(service, path, cursor=first["next"])
    assert [(relation["handle"], relation["score"]) for relation in listed] == [
        ("cat", 25),
        ("ann", 20),
        ("bob", 20),
    ]
    assert (await post(service, "/api/profiles/999/related")).status == 404


async def test_rejecting_a_link_ends_the_relation_that_rested_on_it(service, add_profile):
    mira, jon = await add_profile("mira", "instagram.com/jon"), await add_profile("jon")
    await post(service, f"/api/profiles/{mira}/related")
    await service.drain()
    assert len(await items(service, f"/api/profiles/{jon}/related")) == 1

    [link] = await items(service, "/api/links", profile_id=mira)
    await post(service, f"/api/links/{link['id']}/reject")

    assert await items(service, f"/api/profiles/{jon}/related") == []


async def test_the_schedule_searches_for_each_tracked_profile_once_a_week(service, add_profile):
    mira = await add_profile("mira", watched=True)
    await add_profile("only.discovered")

    async def searches_after(seconds):
        await service.travel(seconds)
        await service.box.dispatch(QueueRelatedSearches())
        await service.drain()
        return [
            job["args"]
            for job in await items(service, "/api/jobs", name="FindRelatedInstagramProfiles")
        ]

    assert await searches_after(0) == [{"profile_id": mira}]
    assert len(await searches_after(6 * DAY)) == 1
    assert len(await searches_after(DAY + 60)) == 2
