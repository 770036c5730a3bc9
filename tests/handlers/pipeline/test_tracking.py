"""Figures from the real jobs, when channels, videos and watchers come and go."""

from datetime import timedelta

import pytest

from postbox.handlers.owners.store import owners, watchers
from postbox.handlers.pipeline.jobs.run import RunPipeline
from postbox.handlers.previews import store as previews
from postbox.handlers.previews.render import render_svg
from postbox.handlers.profiles.store.profiles import ProfileSnapshot, store_profile
from postbox.handlers.profiles.store.videos import VideoSnapshot, store_videos_with_statistics
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.jobs.schedules import (
    ScheduleYouTubeRefreshes,
    ScheduleYouTubeVideoStats,
)


async def next_day(tube):
    """Observe everything just after midnight, and work out the day before."""
    await tube.travel_to((tube.now() + timedelta(days=1)).replace(hour=0, minute=30))
    await tube.run(ScheduleYouTubeRefreshes(), ScheduleYouTubeVideoStats())
    await tube.run(RunPipeline())


async def items(tube, path):
    return (await tube.get(path))["items"]


async def owner_days(tube, owner_id=1):
    await tube.get(f"/api/owners/{owner_id}/snapshot")
    await tube.service.drain()
    return (await tube.get(f"/api/owners/{owner_id}/snapshot"))["days"]


async def test_small_accounts_have_no_score_and_a_missing_part_does_not_help(tube):
    for age in range(31, 0, -1):
        at = tube.now() - timedelta(days=age)
        counts = {"tiny": 9 - age // 5, "silent": 5000 - 50 * age, "posting": 5000 - 20 * age}
        for name, followers in counts.items():
            seen = ProfileSnapshot(
                platform="instagram", external_id=name, title=name, followers=followers
            )
            seen.observed_at = at
            profile_id = await store_profile(tube.db, seen)
    post = VideoSnapshot(
        profile_id=profile_id, external_id="1", published_at=at - timedelta(days=3), likes=50
    )
    await store_videos_with_statistics(tube.db, [post], at)
    await tube.run(RunPipeline())

    assert [one["title"] for one in await items(tube, "/api/scores")] == ["posting", "silent"]


async def test_premieres_withdrawn_and_brand_new_videos_leave_engagement_alone(tube):
    plain = tube.add_channel("plain")
    mixed = tube.add_channel("mixed")
    earlier = tube.now() - timedelta(days=3)
    for channel in (plain, mixed):
        tube.add_video(channel, published_at=earlier)
    tube.add_video(mixed, published_at=earlier, starts_at=tube.now() + timedelta(days=14))
    tube.add_video(mixed, views=2, likes=0)
    withdrawn = tube.add_video(mixed, published_at=earlier, likes=0)
    ids = [await tube.track(channel) for channel in (plain, mixed)]
    await tube.run(ScheduleYouTubeVideoStats())
    tube.withdraw(withdrawn)
    await next_day(tube)

    for profile_id in ids:
        figures = await tube.get(f"/api/profiles/{profile_id}/figures")
        assert (figures["engagement"], figures["views_per_follower"]) == pytest.approx((1.1, 0.1))


async def test_a_hit_outranks_the_weak_video_of_a_priority_channel(tube):
    channels = [tube.add_channel("favoured"), tube.add_channel("ordinary")]
    await tube.track(*channels)
    await tube.db.execute("update creators.owners set email = null")  # a mail has its video read
    await tube.db.execute("update creators.profiles set on_leaderboard = (handle = 'favoured')")
    weak, hit = [await tube.publish(channel, views=5) for channel in channels]
    await tube.later(minutes=1)
    for hours in range(1, 14):
        weak.views = 1000 * hours
        hit.views = 100_000 * hours
        await tube.travel(hours=1)
        await tube.run(ScheduleYouTubeVideoStats())
    await tube.travel(hours=1, minutes=44)
    await tube.run(RunPipeline())

    videos = await items(tube, "/api/trending/videos")
    assert [video["external_id"] for video in videos] == [hit.id, weak.id]
    assert [video["views_gained"] for video in videos] == pytest.approx([1_400_000, 14_000], 0.02)


async def test_missed_days_are_worked_out_and_reported(tube):
    channel = tube.add_channel("steady", subscribers=200)
    await tube.track(channel)
    for _ in range(3):
        channel.subscribers += 50
        await next_day(tube)
    await tube.travel(days=2)
    (job_id,) = await tube.run(RunPipeline())

    assert len(await items(tube, "/api/workspaces/1/rollups")) == 5
    (place,) = await items(tube, "/api/leaderboards?period=1")
    assert place["rank_change"] == 0
    missed = tube.now().date() - timedelta(days=2)
    assert f"Also working out {missed}" in str(await tube.get(f"/api/jobs/{job_id}/logs"))


async def test_an_observation_that_arrives_after_its_days_run_has_that_day_run_again(tube):
    start = tube.now()

    async def observe(day, followers):
        at = start + timedelta(days=day)
        seen = ProfileSnapshot(platform="instagram", external_id="1", observed_at=at)
        seen.followers = followers
        await store_profile(tube.db, seen)

    await observe(0, 100)
    for _ in range(3):
        await next_day(tube)
    await observe(1, 170)
    await next_day(tube)

    late_day = start.date() + timedelta(days=1)
    (place,) = await items(tube, f"/api/leaderboards?period=1&date={late_day}")
    assert place["value"] == 70


async def test_a_deleted_channel_leaves_the_lists_and_totals_and_its_owner_is_told(tube):
    channel = tube.add_channel("doomed", subscribers=200)
    profile_id = await tube.track(channel, tube.add_channel("other"))
    for _ in range(3):
        channel.subscribers += 50
        await next_day(tube)
    card = await previews.read_card(tube.db, profile_id)
    await previews.store(tube.db, profile_id, card, b"an image")
    assert "% in 3 days" in render_svg(card)
    assert await items(tube, "/api/leaderboards?period=1")

    channel.terminated = True
    for _ in range(2):
        await next_day(tube)
    assert await items(tube, "/api/leaderboards?period=1") == []
    assert (await previews.due(tube.db, 1)) == [profile_id]
    assert "% in" not in render_svg(await previews.read_card(tube.db, profile_id))

    for _ in range(2):
        await next_day(tube)
    left, before, *_ = await items(tube, "/api/workspaces/1/rollups")
    assert (before["followers"], left["followers"]) == (1350, 1000)
    assert (left["followers_change"], left["followers_adjustment"]) == (0, -350)
    assert (left["profiles"], left["profiles_removed"]) == (1, 1)
    told = "select count(sent_at) from creators.notifications n join creators.mails m"
    assert await tube.db.fetchval(f"{told} on m.id = n.mail_id where kind = 'gone'") == 1

    await next_day(tube)
    await previews.store(tube.db, profile_id, card, b"an image")
    assert profile_id not in await previews.due(tube.db, 9)
    channel.terminated = False
    await tube.run(RefreshSocialProfile(profile_id=profile_id))
    assert await previews.due(tube.db, 1) == [profile_id]
    await next_day(tube)
    days = await items(tube, "/api/workspaces/1/rollups?limit=2")
    assert (days[0]["profiles"], days[0]["followers"]) == (2, 1350)
    assert sum(day["followers_adjustment"] for day in days) == 350


@pytest.mark.parametrize(
    ("change", "days_down"), [({"subscribers": None}, 0), ({"terminated": True}, 3)]
)
async def test_a_growing_channel_that_is_lost_from_sight_shows_no_loss(tube, change, days_down):
    channel = tube.add_channel("tea", subscribers=200)
    await tube.track(channel)
    for _ in range(4):
        channel.subscribers += 50
        await next_day(tube)

    for name, value in change.items():
        setattr(channel, name, value)
    await tube.travel(days=days_down)
    for _ in range(6):
        await next_day(tube)

    days = await items(tube, "/api/workspaces/1/rollups")
    assert min(day["followers_change"] for day in days) == 0


async def test_a_channel_that_hides_its_subscribers_has_figures(tube):
    profile_id = await tube.track(tube.add_channel("shy", subscribers=None))
    await next_day(tube)
    figures = await tube.get(f"/api/profiles/{profile_id}/figures")
    assert (figures["followers"], figures["total_views"]) == (None, 50_000)


async def test_what_a_page_does_not_show_leaves_the_days_observation_alone(tube):
    at = tube.now()
    account = {"platform": "instagram", "external_id": "1"}
    for seen in (
        ProfileSnapshot(**account, followers=10, post_count=4, is_private=True, observed_at=at),
        ProfileSnapshot(**account, followers=11, observed_at=at + timedelta(hours=1)),
        ProfileSnapshot(**account, observed_at=at + timedelta(hours=2)),
    ):
        await store_profile(tube.db, seen)
    day = "select followers, post_count, observed_at from creators.profile_metrics"
    assert tuple(await tube.db.fetchrow(day)) == (11, 4, at + timedelta(hours=1))
    latest = "select followers, post_count, is_private from creators.profiles"
    assert tuple(await tube.db.fetchrow(latest)) == (11, 4, True)


@pytest.mark.parametrize("removed", ["link", "watcher", "workspace"])
async def test_a_removal_leaves_past_totals_and_lists_alone_even_when_they_are_run_again(
    tube, removed
):
    workspace = await owners.create_workspace(tube.db, 1, "Second")
    watcher = await watchers.create_watcher(tube.db, workspace.id, "Leaving")
    channel = tube.add_channel("leaving", subscribers=200)
    await tube.track(tube.add_channel("staying"))
    await tube.start_import([channel.id], watcher_id=watcher.id)
    for _ in range(3):
        channel.subscribers += 50
        await next_day(tube)

    async def the_past():
        found = [(await owner_days(tube))[1:]]
        if removed != "workspace":
            found.append(await items(tube, f"/api/workspaces/{workspace.id}/rollups"))
            found.append(
                await items(tube, f"/api/leaderboards?period=1&workspace_id={workspace.id}")
            )
        return found

    before = await the_past()
    if removed == "link":
        await watchers.unwatch(tube.db, watcher.id, 2)
    else:
        await owners.remove(tube.db, removed, watcher.id if removed == "watcher" else workspace.id)
    await tube.run(RunPipeline())

    assert await the_past() == before
    assert all(before)
    today = (await owner_days(tube))[0]
    assert (today["profiles"], today["profiles_removed"], today["followers"]) == (1, 1, 1000)


async def test_an_owners_totals_follow_their_watchers_at_once_and_count_a_profile_once(tube):
    owner = await owners.create_owner(tube.db, owners.OwnerFields(name="New"))
    homes = [await owners.create_workspace(tube.db, owner.id, name) for name in "AB"]
    assert await owner_days(tube, owner.id) == []

    channel = tube.add_channel("twice")
    for workspace in homes:
        await tube.start_import([channel.id], workspace_id=workspace.id)
    (today,) = await owner_days(tube, owner.id)
    assert (today["profiles"], today["followers"]) == (1, 1000)

    await next_day(tube)
    await owner_days(tube, owner.id)
    for watcher in await watchers.list_watchers(tube.db):
        await owners.remove(tube.db, "watcher", watcher.id)
    days = await owner_days(tube, owner.id)
    assert [(day["profiles"], day["followers"]) for day in days] == [(0, 0), (1, 1000)]
    await owners.remove(tube.db, "owner", owner.id)
    assert not await tube.db.fetch("table creators.past_links")
