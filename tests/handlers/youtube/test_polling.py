import pytest
from aiohttp import web

from postbox.handlers.youtube.jobs.feeds import ScheduleYouTubeFeedPolls
from postbox.handlers.youtube.standin import documents

FEED = "/feeds/videos.xml"


async def poll_after(tube, **duration):
    await tube.travel(**duration)
    await tube.run(ScheduleYouTubeFeedPolls())


async def test_with_no_public_url_polling_alone_keeps_videos_current(start_tube):
    tube = await start_tube(public_url="")
    await tube.track(channel := tube.add_channel("tea"))
    video = await tube.publish(channel)
    await poll_after(tube, minutes=25)
    assert not await tube.stored_videos()
    await poll_after(tube, minutes=5)
    await tube.later(minutes=2)
    assert ((await tube.stored_videos())[video.id]["views"], await tube.notifications()) == (100, 1)
    assert not tube.hub.requests


async def test_a_subscribed_channel_is_polled_daily_for_what_was_not_pushed(tube):
    await tube.track(channel := tube.add_channel("tea"))
    video = tube.add_video(channel)
    await poll_after(tube, hours=23)
    assert tube.feed_requests == 1
    await poll_after(tube, hours=1)
    assert video.id in await tube.stored_videos()


async def test_feed_404s_deactivate_nothing_and_the_backlog_stays_unannounced(tube):
    channel = tube.add_channel("tea")
    tube.add_video(channel, "Before the import")
    await tube.travel(seconds=2)
    tube.answer_next(FEED, web.Response(status=404, text="<html>"))
    profile_id = await tube.track(channel)
    await poll_after(tube, days=1)
    assert (len(await tube.stored_videos()), await tube.notifications()) == (1, 0)
    for _ in range(4):
        tube.answer_next(FEED, web.Response(status=404, text="<html>"))
        await poll_after(tube, days=1)
    assert (await tube.get(f"/api/profiles/{profile_id}"))["active"]


@pytest.mark.parametrize("status", [404, 500])
async def test_an_import_gets_its_videos_while_feeds_are_down(tube, status):
    channel = tube.add_channel("tea")
    video = tube.add_video(channel, "Before the import")
    await tube.travel(seconds=2)
    for _ in range(3):
        tube.answer_next(FEED, web.Response(status=status, text="<html>"))
    await tube.track(channel)
    for _ in range(2):
        await tube.later(minutes=2)
    assert (await tube.stored_videos())[video.id]["title"] == "Before the import"
    assert await tube.notifications() == 0


async def test_a_poll_in_the_daily_outage_is_overdue_and_repeated_until_the_feed_is_back(tube):
    await tube.track(channel := tube.add_channel("tea"))
    await tube.travel(hours=1)
    video = tube.add_video(channel)
    tube.feed_outage = range(10, 12)
    await poll_after(tube, hours=23)
    await poll_after(tube, hours=1)
    assert (await tube.get("/api/youtube"))["polls_overdue"] == 1
    assert not await tube.stored_videos()

    await poll_after(tube, minutes=61)
    assert video.id in await tube.stored_videos()
    assert (await tube.get("/api/youtube"))["polls_overdue"] == 0
    assert tube.api.calls["playlistItems"] == 0


async def test_the_api_replaces_a_feed_that_stays_down(tube):
    await tube.track(channel := tube.add_channel("tea"))
    tube.feed_outage = range(24)
    await poll_after(tube, hours=24)
    video = tube.add_video(channel)
    await poll_after(tube, hours=7)
    assert video.id in await tube.stored_videos()
    assert await tube.notifications() == 1


async def test_an_import_with_neither_feed_nor_quota_gets_its_videos_when_the_feed_is_back(tube):
    channel = tube.add_channel("tea")
    video = tube.add_video(channel)
    tube.feed_outage = [10]
    tube.api.quota["data"] = 1
    await tube.track(channel)
    assert not await tube.stored_videos()
    await poll_after(tube, minutes=61)
    assert video.id in await tube.stored_videos()


async def test_an_error_page_is_retried_and_ids_without_uc_are_understood(tube):
    channel = tube.add_channel("tea")
    video = tube.add_video(channel)
    tube.answer_next(FEED, web.Response(text="<html>Sorry"))
    tube.answer_next(FEED, web.Response(body=documents.feed(channel).replace(b">UC", b">")))
    await tube.track(channel)
    await tube.later(seconds=30)
    assert (video.id in await tube.stored_videos(), tube.feed_requests) == (True, 0)


async def test_no_more_polls_are_queued_than_the_rate_serves_and_the_status_says_so(start_tube):
    tube = await start_tube(public_url="")
    await tube.track(*(tube.add_channel(f"c{n}") for n in range(5)))
    await start_tube(public_url="", limits={"youtube-feeds": {"rate": 2, "per": 3000}})
    await tube.service.box.queues.pause("youtube-feeds")
    await poll_after(tube, hours=2)
    assert 0 < sum(job["state"] == "ready" for job in await tube.jobs("PollYouTubeFeed")) <= 2
    assert (await tube.get("/api/youtube"))["polls_overdue"] == 5
