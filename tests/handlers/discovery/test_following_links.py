from aiohttp import web

from postbox.handlers.discovery.jobs.links import DiscoverProfilesFromLinks
from postbox.handlers.discovery.jobs.related import QueueRelatedSearches
from postbox.testing.servers import serve
from tests.handlers.instagram.support import handles, items, post, queue_scrapes, start_import


async def review(service, value, action, **body):
    [link] = [link for link in await items(service, "/api/links") if link["value"].endswith(value)]
    reply = await post(service, f"/api/links/{link['id']}/{action}", **body)
    await service.drain()
    return reply


async def discover(service):
    await service.box.dispatch(DiscoverProfilesFromLinks())
    await service.drain()


async def watched(db):
    return dict(map(tuple, await db.fetch("select handle, watched from creators.profiles")))


async def test_approving_a_youtube_link_imports_the_channel_with_one_watcher(
    service, db, youtube, add_profile
):
    youtube.add_channel("ovens")
    await add_profile("mira", "youtube.com/@ovens")

    await review(service, "@ovens", "approve")
    await review(service, "@ovens", "approve")

    assert await watched(db) == {"mira": False, "ovens": True}
    assert await db.fetchval("select count(*) from creators.watchers") == 1
    [link] = await items(service, "/api/links", state="approved")
    [relation] = await items(service, f"/api/profiles/{link['linked_profile_id']}/related")
    assert (relation["handle"], relation["reasons"][0]["signal"]) == ("mira", "approved_link")


async def test_approving_an_instagram_link_watches_it_once_a_collector_has_read_it(
    service, db, collector, add_profile
):
    await add_profile("ovens", "Instagram: @mira", platform="youtube")
    await review(service, "@mira", "approve")

    await collector.scrape()
    await service.drain()

    assert await watched(db) == {"ovens": False, "mira": True}


async def test_a_link_rejected_while_a_collector_reads_it_gets_no_watcher(
    service, db, collector, add_profile
):
    await add_profile("jon", "@mira")
    await review(service, "@mira", "approve")
    await review(service, "@mira", "reject")

    await collector.scrape()
    await service.drain()

    assert await watched(db) == {"jon": False, "mira": False}


async def test_an_approval_lifts_a_scrape_that_was_leased_before(service, collector, add_profile):
    await add_profile("jon", "@mira")
    await queue_scrapes(service, "mira", "other")
    [job] = await collector.lease()
    await collector.fail(job, "throttled")
    await service.travel(901)

    await review(service, "@mira", "approve")

    assert handles(await collector.lease(limit=2)) == ["mira", "other"]


async def test_a_link_that_leaves_a_bio_stops_counting_unless_approved(
    service, collector, add_profile
):
    for handle in ("approved", "written", "listed"):
        await add_profile(handle)
    await start_import(service, "mira")
    await collector.scrape(
        biography="@approved @written @unknown", links=["https://instagram.com/listed"]
    )
    mira = (await review(service, "@approved", "approve")).body["profile_id"]

    async def related_after(**result):
        await queue_scrapes(service, "mira")
        await collector.scrape(**result)
        await service.drain()
        return {
            relation["handle"] for relation in await items(service, f"/api/profiles/{mira}/related")
        }

    assert await related_after() == {"approved", "written", "listed"}
    assert await related_after(biography="") == {"approved", "listed"}
    assert await related_after(links=[]) == {"approved"}
    await discover(service)
    assert await collector.lease() == []
    await related_after(biography="@written")
    assert [
        link["value"] for link in await items(service, "/api/links") if not link["removed_at"]
    ] == ["@written"]


async def test_a_link_that_leaves_a_channel_stops_counting_within_the_hour(service, add_profile):
    mira = await add_profile("mira")
    await add_profile("ovens", "instagram.com/mira", platform="youtube")
    await post(service, f"/api/profiles/{mira}/related")
    await service.drain()
    assert len(await items(service, f"/api/profiles/{mira}/related")) == 1

    await add_profile("ovens", "", platform="youtube")
    await service.box.dispatch(QueueRelatedSearches())
    await service.drain()

    assert await items(service, f"/api/profiles/{mira}/related") == []


async def test_a_review_of_something_missing_changes_nothing(service, add_profile):
    await add_profile("jon", "@mira")
    assert (await post(service, "/api/links/999/approve")).status == 404
    assert (await review(service, "@mira", "approve", workspace_id=999)).status == 422
    assert [link["state"] for link in await items(service, "/api/links")] == ["parsed"]


async def test_without_an_api_key_a_youtube_link_waits_and_says_why(start_service, add_profile):
    service = await start_service()
    await add_profile("mira", "youtube.com/@ovens")

    await review(service, "@ovens", "approve")

    [job] = await items(service, "/api/jobs", name="ImportContactLinkProfile")
    assert (job["attempts"], "YOUTUBE_API_KEY" in job["wait_reason"]) == (0, True)


async def test_discovery_stops_one_step_from_a_watched_profile(
    service, db, youtube, collector, add_profile
):
    youtube.add_channel("ovens", description="instagram.com/far.away")
    await add_profile("mira", "@jon @spam youtube.com/@ovens", watched=True)
    await review(service, "@spam", "reject")

    await discover(service)
    [job] = await collector.lease(limit=10)
    await collector.complete(job, biography="@further")
    await discover(service)

    assert await watched(db) == {"mira": True, "jon": False, "ovens": False}
    assert await collector.lease() == []


async def test_a_link_that_leads_nowhere_says_so_and_is_not_followed_again(
    service, collector, add_profile
):
    await add_profile("mira", "@nobody youtube.com/@nothing", watched=True)
    await discover(service)
    jobs = await collector.lease(limit=10)
    await collector.fail(jobs[0], "not_found")

    await discover(service)

    assert (handles(jobs), await collector.lease()) == (["nobody"], [])
    assert [link["problem"] for link in await items(service, "/api/links")] == [
        "Instagram has no profile @nobody",
        "YouTube has no channel @nothing",
    ]


async def test_a_review_outlasts_the_next_scrape(service, add_profile):
    await add_profile("mira", "@spam")
    await review(service, "@spam", "reject")
    await add_profile("mira", "@spam")
    assert [link["state"] for link in await items(service, "/api/links")] == ["rejected"]


async def test_no_link_from_a_bio_is_fetched(service, collector):
    visits = []
    shop = web.Application()
    shop.on_response_prepare.append(lambda request, response: _note(visits, request))
    async with serve(shop) as url:
        await start_import(service, "mira")
        await collector.scrape(biography=f"{url}/bio", links=[f"{url}/listed"])
        await discover(service)
        for path in ("/bio", "/listed"):
            assert (await review(service, path, "approve")).status == 200
        await service.deps.session.get(f"{url}/control")

    assert visits == ["/control"]


async def _note(visits, request):
    visits.append(request.path)
