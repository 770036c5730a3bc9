from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from aiohttp import web

from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.store.planning import Work, hours_until_reset, plan_hour

CHANNELS = "/youtube/v3/channels"
PACIFIC = ZoneInfo("America/Los_Angeles")


def error(status, reason):
    return web.json_response(
        {"error": {"code": status, "message": "", "errors": [{"reason": reason}]}}, status=status
    )


@pytest.mark.parametrize(("day", "hours"), [((2047, 3, 10), 23), ((2047, 11, 3), 25)])
async def test_a_spent_share_waits_for_midnight_pacific_when_clocks_change(start_tube, day, hours):
    tube = await start_tube(limits={"youtube-data": {"daily": 1, "shares": {"imports": 100}}})
    await tube.travel_to(
        midnight := datetime(*day, tzinfo=PACIFIC).astimezone(UTC) + timedelta(seconds=1)
    )
    assert round(hours_until_reset(midnight)) == hours
    run_id = await tube.start_import(
        [f"youtube.com/@{tube.add_channel(name).handle}" for name in ("tea", "cat")]
    )
    await tube.later(hours=hours, minutes=-1)
    assert (await tube.get(f"/api/imports/{run_id}"))["done"] == 1
    (waiting,) = [job for job in await tube.jobs("ImportWatcherFromUrl") if job["state"] == "ready"]
    assert (waiting["attempts"], "youtube-data" in waiting["wait_reason"]) == (0, True)
    await tube.later(minutes=2)
    assert (await tube.get(f"/api/imports/{run_id}"))["done"] == 2


async def test_imports_leave_the_other_shares_alone_until_late_in_the_day(start_tube):
    tube = await start_tube(limits={"youtube-data": {"daily": 10}})
    channels = [tube.add_channel(f"c{n}") for n in range(5)]
    run_id = await tube.start_import([f"youtube.com/@{channel.handle}" for channel in channels])
    assert (await tube.get(f"/api/imports/{run_id}"))["done"] == 3
    video = await tube.publish(channels[0])
    await tube.later(minutes=2)
    assert (await tube.stored_videos())[video.id]["views"] == 100

    await tube.later(hours=hours_until_reset(tube.now()) - 0.1)
    assert (await tube.get(f"/api/imports/{run_id}"))["done"] == 5


async def test_youtubes_own_quota_exceeded_holds_the_budget_but_pushes_still_arrive(tube):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    tube.api.quota["data"] = 0
    await tube.run(RefreshSocialProfile(profile_id=profile_id))
    video = await tube.publish(channel)
    await tube.later(hours=12)
    (refresh,) = await tube.jobs("RefreshSocialProfile")
    assert (refresh["attempts"], "quota is spent" in refresh["wait_reason"]) == (0, True)
    assert (tube.api.over_quota, await tube.notifications()) == (1, 1)

    tube.api.quota["data"] = 10_000
    await tube.later(hours=12)
    assert (await tube.jobs("RefreshSocialProfile"))[0]["state"] == "succeeded"
    assert (await tube.stored_videos())[video.id]["views"] == 100


async def test_a_refused_key_holds_the_work_and_is_never_repeated_in_the_reason(tube):
    key, tube.api.key = tube.api.key, "another"
    run_id = await tube.start_import([tube.add_channel("tea").id, "youtube.com/@nobody"])
    job, _ = await tube.jobs("ImportWatcherFromUrl")
    assert tube.api.calls["channels"] == 1
    assert (job["attempts"], "API key" in job["wait_reason"], key in job["wait_reason"]) == (
        0,
        True,
        False,
    )
    tube.api.key = key
    await tube.later(minutes=11)
    assert (await tube.get(f"/api/imports/{run_id}"))["done"] == 1


async def test_a_suspended_key_holds_the_work(tube):
    profile_id = await tube.track(tube.add_channel("tea"))
    tube.api.suspended = True
    await tube.run(RefreshSocialProfile(profile_id=profile_id))
    (job,) = await tube.jobs("RefreshSocialProfile")
    assert job["attempts"] == 0
    assert "CONSUMER_SUSPENDED" in job["wait_reason"]
    assert tube.api.key not in job["wait_reason"]

    tube.api.suspended = False
    await tube.later(minutes=11)
    assert (await tube.jobs("RefreshSocialProfile"))[0]["state"] == "succeeded"


async def test_passing_faults_are_retried_and_never_count_as_not_found(tube):
    profile_id = await tube.track(tube.add_channel("tea"))
    for response in (
        web.Response(text="<html>Sorry"),
        web.Response(text='{"kind": "youtube#channelListResponse", "items": [{"id'),
        web.json_response({}),
        error(500, "backendError"),
        error(429, "rateLimitExceeded"),
        error(403, "userRateLimitExceeded"),
    ):
        tube.answer_next(CHANNELS, response)
        await tube.run(RefreshSocialProfile(profile_id=profile_id))
        assert (await tube.jobs("RefreshSocialProfile"))[-1]["state"] != "succeeded"
        assert await tube.db.fetchval("select not_found_days from creators.profiles") == 0
        await tube.later(minutes=1)
        assert (await tube.jobs("RefreshSocialProfile"))[-1]["state"] == "succeeded"


def at(hour):
    return datetime(2031, 1, 6, hour, tzinfo=UTC)


def test_a_days_hours_cover_every_channel_evenly_in_whole_calls():
    owed, slices = [Work(n, False, "owed", 1) for n in range(5000)], []
    for hour in range(23):
        slices.append(len(plan_hour(owed, 10**6, at(hour), group=50)))
        owed = owed[slices[-1] :]
    assert (owed, set(slices)) == ([], {200, 250})


def test_a_short_budget_serves_priority_channels_and_then_the_stalest():
    work = [
        Work(1, False, "owed", 4),
        Work(2, False, "owed", 4),
        Work(3, True, "owed", 4),
        Work(4, True, "repeat", 1),
    ]
    assert [item.profile_id for item in plan_hour(work, 9, at(12), group=50)] == [3, 1]


def test_discovered_channels_get_only_what_tracked_ones_will_not_need():
    work = [Work(n, False, "none", 1) for n in range(100)] + [
        Work(n, False, "discovered", 1) for n in range(50)
    ]
    assert [len(plan_hour(work, ids, at(8), group=50)) for ids in (100, 130.5, 500)] == [0, 20, 50]
