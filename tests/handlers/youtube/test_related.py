from postbox.handlers.youtube.jobs.related import (
    FindRelatedYouTubeChannels,
    ProcessPendingYouTubeImports,
)

ABOUT = "Sencha gyokuro matcha hojicha brewing"


async def related(tube, profile_id):
    return {
        item["handle"] for item in (await tube.get(f"/api/profiles/{profile_id}/related"))["items"]
    }


async def test_featured_and_searched_channels_become_scored_relations_but_are_not_tracked(tube):
    friend = tube.add_channel("friend")
    tube.add_channel("alike", description=ABOUT, keywords="tea")
    tube.add_channel("stranger", description="Diesel engines")
    profile_id = await tube.track(tube.add_channel("tea", description=ABOUT, featured=[friend.id]))
    assert await related(tube, profile_id) == {"friend", "alike"}
    assert [item["handle"] for item in (await tube.get("/api/profiles?tracked=true"))["items"]] == [
        "tea"
    ]
    assert (len(tube.hub.requests), tube.api.calls["channelSections"]) == (1, 1)


async def test_candidates_that_a_spent_budget_left_pending_are_imported_and_scored_later(
    start_tube,
):
    tube = await start_tube(
        limits={"youtube-data": {"daily": 2, "shares": {"imports": 50, "backfill": 50}}}
    )
    tube.add_channel("alike", description=ABOUT, keywords="tea")
    profile_id = await tube.track(tube.add_channel("tea", description=ABOUT))
    await tube.run(FindRelatedYouTubeChannels(profile_id=profile_id, clicked=True))
    await tube.run(ProcessPendingYouTubeImports())
    assert await related(tube, profile_id) == set()
    assert {job["state"] for job in await tube.jobs("ResolveRelatedChannelRelationship")} == {
        "succeeded"
    }

    await tube.travel(days=1)
    await tube.run(ProcessPendingYouTubeImports())
    assert await related(tube, profile_id) == {"alike"}


async def test_a_daily_429_on_search_holds_search_alone_and_spends_no_try(tube):
    profile_id = await tube.track(tube.add_channel("tea", description=ABOUT))
    tube.api.quota["search"] = 0
    await tube.run(FindRelatedYouTubeChannels(profile_id=profile_id, clicked=True))
    await tube.later(hours=12)
    click = (await tube.jobs("FindRelatedYouTubeChannels"))[-1]
    assert (click["attempts"], "youtube-search" in click["wait_reason"], tube.api.over_quota) == (
        0,
        True,
        1,
    )
    assert await tube.track(tube.add_channel("cat"))

    tube.api.quota["search"] = 100
    await tube.later(hours=12)
    assert {job["state"] for job in await tube.jobs("FindRelatedYouTubeChannels")} == {"succeeded"}


async def test_half_of_the_searches_are_kept_for_clicks(start_tube):
    tube = await start_tube(limits={"youtube-search": {"daily": 4}})
    profile_id = await tube.track(*(tube.add_channel(f"c{n}", description=ABOUT) for n in range(4)))
    assert tube.api.units("search") == 2
    assert (await tube.service.client.post(f"/api/profiles/{profile_id}/related")).status == 202
    await tube.service.drain()
    assert tube.api.units("search") == 3


async def test_a_click_that_waits_for_a_search_does_not_pay_again_for_featured_channels(tube):
    profile_id = await tube.track(tube.add_channel("tea", description=ABOUT))
    before = tube.api.calls["channelSections"]
    tube.api.quota["search"] = 0
    await tube.service.client.post(f"/api/profiles/{profile_id}/related")
    await tube.service.drain()
    tube.api.quota["search"] = 100
    await tube.later(days=1)
    states = {job["state"] for job in await tube.jobs("FindRelatedYouTubeChannels")}
    assert (states, tube.api.calls["channelSections"] - before) == ({"succeeded"}, 1)


async def test_a_click_is_served_although_the_channels_routine_search_waits_for_budget(start_tube):
    tube = await start_tube(limits={"youtube-data": {"daily": 100}})
    profile_id = await tube.track(tube.add_channel("tea", featured=[tube.add_channel("friend").id]))
    assert await related(tube, profile_id) == set()
    await tube.service.client.post(f"/api/profiles/{profile_id}/related")
    await tube.service.drain()
    assert await related(tube, profile_id) == {"friend"}
