from datetime import timedelta

import pytest

from postbox.handlers.profiles.jobs import ScheduleInactiveProfileRetries
from postbox.handlers.youtube.jobs import statistics
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.jobs.schedules import (
    PruneYouTubeStatistics,
    ScheduleYouTubeRefreshes,
    ScheduleYouTubeVideoStats,
)
from postbox.handlers.youtube.jobs.statistics import SyncYouTubeVideoStats

STATS = "videos:batchGetStats"


async def hourly_after(tube, **duration):
    await tube.travel(**duration)
    await tube.run(ScheduleYouTubeRefreshes(), ScheduleYouTubeVideoStats())


async def count(tube, table):
    return await tube.db.fetchval(f"select count(*) from creators.{table}")


async def test_channels_and_their_recent_videos_share_calls_and_are_counted_once_a_day(tube):
    channels = [tube.add_channel(f"c{n}") for n in range(10)]
    for channel in channels:
        for days in (40, 6, 5, 4, 3, 2, 1):
            tube.add_video(channel, published_at=tube.now() - timedelta(days=days))
    await tube.track(*channels)
    channels[0].subscribers, channels[0].description = None, "Also on instagram.com/tea"
    tube.api.calls.clear()

    await hourly_after(tube, days=1)
    await hourly_after(tube, hours=1)

    assert (tube.api.calls["channels"], tube.api.calls[STATS]) == (1, 2)
    assert [
        await count(tube, table) for table in ("profile_metrics", "video_stats", "contact_links")
    ] == [20, 60, 1]
    assert await count(tube, "profile_metrics where followers is null") == 1


async def test_a_pro_owners_channels_are_refreshed_four_times_a_day_on_the_priority_queues(tube):
    channel = tube.add_channel("tea")
    tube.add_video(channel)
    await tube.track(channel)
    assert (
        await tube.service.client.put("/api/owners/1", json={"name": "Pro", "pro": True})
    ).status == 200
    await tube.travel(hours=11)
    for _ in range(8):
        await hourly_after(tube, hours=3)
    assert [job["queue"] for job in await tube.jobs("RefreshSocialProfile")] == [
        "imports-youtube-priority"
    ] * 4
    assert [job["queue"] for job in await tube.jobs("SyncYouTubeVideoStats")] == [
        "imports-youtube-video-priority"
    ] * 4
    assert tube.api.calls[STATS] == 4


async def test_a_refresh_that_still_waits_is_not_queued_again(tube):
    await tube.track(tube.add_channel("tea"))
    await tube.service.box.queues.pause("imports-youtube")
    await hourly_after(tube, days=1)
    await hourly_after(tube, hours=1)
    assert len(await tube.jobs("RefreshSocialProfile")) == 1


async def test_a_terminated_channel_is_deactivated_on_the_third_day_and_retried_ever_later(tube):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    channel.terminated = True
    active = []
    for _ in range(3):
        await hourly_after(tube, days=1)
        await tube.run(
            RefreshSocialProfile(profile_id=profile_id)
        )  # a second look on one day adds nothing
        active.append((await tube.get(f"/api/profiles/{profile_id}"))["active"])
    assert active == [True, True, False]

    retries = []
    for day in range(1, 8):
        channel.terminated = day < 7
        await tube.travel(days=1)
        await tube.run(ScheduleInactiveProfileRetries())
        retries.append(len(await tube.jobs("RetryInactiveProfileScrape")))
    assert retries == [1, 1, 2, 2, 2, 2, 3]
    assert (await tube.get(f"/api/profiles/{profile_id}"))["tracked"]


async def test_odd_fields_and_upcoming_broadcasts_fail_no_chunk(tube):
    await tube.track(channel := tube.add_channel("tea"))
    junk = {
        "statistics": {"viewCount": "9" * 30, "likeCount": -1},
        "contentDetails": [],
        "snippet": {"title": "a\0\ud800"},
    }
    odd = await tube.publish(channel, overrides=junk)
    premiere = await tube.publish(channel, duration=None, views=None)
    stream = await tube.publish(channel, duration="P0D")
    await tube.later(minutes=2)
    stored = await tube.stored_videos()
    assert [
        (stored[v.id]["views"], stored[v.id]["duration_seconds"]) for v in (odd, premiere, stream)
    ] == [
        (None, None),
        (None, None),
        (100, None),
    ]

    stream.duration, premiere.in_api = "P1DT3H", False
    await hourly_after(tube, days=1)
    stored = await tube.stored_videos()
    assert (stored[stream.id]["duration_seconds"], stored[premiere.id]["available"]) == (
        97_200,
        False,
    )


async def test_a_routine_run_that_a_spent_budget_stops_pays_for_no_video_twice(start_tube):
    tube = await start_tube(limits={"youtube-stats": {"daily": 1, "rate": 1000}})
    channels = [tube.add_channel(f"c{n}") for n in range(4)]
    for channel in channels * 15:
        tube.add_video(channel)
    await tube.track(*channels)
    await tube.run(*(SyncYouTubeVideoStats(profile_id=n) for n in range(1, 5)))
    assert await count(tube, "video_stats") == 50
    await tube.later(days=1)
    assert await count(tube, "videos where counted_at is null") == 0


async def test_a_full_sync_of_an_empty_channel_succeeds(tube):
    profile_id = await tube.track(tube.add_channel("tea"))
    assert (
        await tube.service.client.post(f"/api/profiles/{profile_id}/sync", json={"full": True})
    ).status == 202
    await tube.service.drain()
    assert [job["state"] for job in await tube.jobs("SyncYouTubeVideoStats")] == ["succeeded"]


@pytest.mark.parametrize("modes", [(False, True), (True, False)])
async def test_a_channel_has_one_sync_at_a_time_and_a_full_one_is_not_lost(tube, modes):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    old = tube.add_video(channel, published_at=tube.now() - timedelta(days=400))
    for full in modes:
        await tube.service.client.post(f"/api/profiles/{profile_id}/sync", json={"full": full})
    await tube.service.drain()
    assert len(await tube.jobs("SyncYouTubeVideoStats")) == 1
    assert old.id in await tube.stored_videos()

    await hourly_after(tube, hours=1)
    assert tube.api.calls["playlistItems"] == 1


@pytest.mark.parametrize("source", ["python", "sql"])
async def test_a_full_sync_that_a_program_dispatches_is_not_swallowed_by_the_routine_one(
    tube, source
):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    old = tube.add_video(channel, published_at=tube.now() - timedelta(days=400))
    box = tube.service.box
    routine = await box.dispatch(SyncYouTubeVideoStats(profile_id=profile_id))
    if source == "python":
        full = await box.dispatch(SyncYouTubeVideoStats(profile_id=profile_id, full=True))
    else:
        full = await tube.db.fetchval(
            "select postbox.dispatch('SyncYouTubeVideoStats',"
            " jsonb_build_object('profile_id', $1::bigint, 'full', true))",
            profile_id,
        )
    await tube.service.drain()
    assert full != routine
    assert old.id in await tube.stored_videos()


async def test_a_cancelled_full_sync_does_not_come_back(tube):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    old = tube.add_video(channel, published_at=tube.now() - timedelta(days=400))
    client = tube.service.client
    await client.post(f"/api/profiles/{profile_id}/sync", json={"full": True})
    [job] = await tube.jobs("SyncYouTubeVideoStats")
    assert (await client.post(f"/api/jobs/{job['id']}/cancel")).ok
    await tube.service.drain()
    await hourly_after(tube, hours=1)
    assert old.id not in await tube.stored_videos()


async def test_the_schedule_queues_a_full_sync_that_came_too_late_for_a_running_job(tube):
    await tube.track(channel := tube.add_channel("tea"))
    old = tube.add_video(channel, published_at=tube.now() - timedelta(days=400))
    await tube.db.execute("update creators.youtube_channels set full_sync_wanted = true")
    await hourly_after(tube, hours=1)
    assert old.id in await tube.stored_videos()


async def test_a_full_sync_is_paid_for_once_when_statistics_hold_its_job(tube):
    channel = tube.add_channel("tea")
    tube.add_video(channel)
    profile_id = await tube.track(channel)
    tube.api.quota["stats"] = 0
    await tube.run(SyncYouTubeVideoStats(profile_id=profile_id, full=True))
    tube.api.quota["stats"] = 1
    await tube.later(days=1)
    assert tube.api.calls["playlistItems"] == 1


async def test_a_full_sync_goes_past_known_videos_and_resumes_where_the_budget_stopped_it(
    tube, monkeypatch
):
    monkeypatch.setattr(statistics, "PAGES_PER_RUN", 1)
    channel = tube.add_channel("tea")
    for _ in range(160):
        tube.add_video(channel)
    profile_id = await tube.track(channel)
    tube.api.quota["data"] = tube.api.units() + 4
    await tube.run(SyncYouTubeVideoStats(profile_id=profile_id, full=True))
    for _ in range(2):
        await tube.later(seconds=1)
    assert await count(tube, "videos") == 100
    await tube.later(days=1)
    await tube.later(seconds=1)
    assert (await count(tube, "videos"), tube.api.calls["playlistItems"] - tube.api.over_quota) == (
        160,
        4,
    )
    assert await tube.notifications() == 0


async def test_a_full_sync_starts_again_when_its_page_token_has_lapsed(tube):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    video = tube.add_video(channel)
    await tube.db.execute("update creators.youtube_channels set uploads_page = 'lapsed'")
    await tube.run(SyncYouTubeVideoStats(profile_id=profile_id, full=True))
    await tube.later(minutes=1)
    assert video.id in await tube.stored_videos()


async def test_statistics_are_deleted_only_with_a_retention_setting(start_tube, tube):
    channel = tube.add_channel("tea")
    tube.add_video(channel)
    await tube.track(channel)
    await hourly_after(tube, seconds=0)
    await hourly_after(tube, days=40)
    await tube.run(PruneYouTubeStatistics())
    tables = ("profile_metrics", "video_stats", "videos where views is not null", "videos")
    assert [await count(tube, table) for table in tables] == [2, 1, 1, 1]
    await start_tube(retention_days=30)
    await tube.run(PruneYouTubeStatistics())
    assert [await count(tube, table) for table in tables] == [1, 0, 0, 1]
