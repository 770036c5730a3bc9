import asyncio
from datetime import timedelta

import anyio
import pytest
from aiohttp import web

from postbox.handlers.youtube.jobs.feeds import ScheduleYouTubeFeedPolls
from postbox.handlers.youtube.jobs.subscriptions import ScheduleYouTubeSubscriptions
from postbox.handlers.youtube.standin import documents


@pytest.fixture
async def channel(tube):
    await tube.track(channel := tube.add_channel("tea"))
    return channel


async def post(tube, channel, body, headers=None):
    (subscription,) = tube.hub.subscriptions(channel.id)
    headers = subscription.sign(body) if headers is None else headers
    async with tube.service.deps.session.post(
        subscription.callback, data=body, headers=headers
    ) as response:
        return response.status


async def keep_up(tube, **duration):
    await tube.travel(**duration)
    await tube.run(ScheduleYouTubeSubscriptions(), ScheduleYouTubeFeedPolls())


async def test_a_push_is_stored_and_announced_before_its_answer_and_filled_in_later(tube, channel):
    video = tube.add_video(channel, "Sencha", views=7, likes=None)
    assert await tube.announce(video) == [204]
    assert (await tube.stored_videos())[video.id]["title"] == "Sencha"
    assert await tube.notifications() == 1

    await tube.later(seconds=61)
    stored = (await tube.stored_videos())[video.id]
    assert (stored["views"], stored["likes"], stored["duration_seconds"]) == (7, None, 422)


async def test_repeats_are_announced_once_and_pushes_share_an_api_call(tube, channel):
    videos = [tube.add_video(channel) for _ in range(5)]
    async with anyio.create_task_group() as tasks:
        for video in videos * 3:
            tasks.start_soon(tube.announce, video)
    await tube.later(minutes=20)
    await tube.announce(videos[0])
    await tube.later(minutes=2)
    assert (
        len(await tube.stored_videos()),
        await tube.notifications(),
        tube.api.calls["videos"],
    ) == (5, 5, 1)


async def test_a_push_that_cannot_be_committed_is_not_acknowledged_and_fails_no_other(
    tube, channel
):
    await tube.db.execute("alter table creators.videos add check (title <> 'Refused')")
    videos = [tube.add_video(channel, title) for title in ("One", "Two", "Refused", "Three")]
    assert await asyncio.gather(*map(tube.announce, videos)) == [[204], [204], [500], [204]]
    assert len(await tube.stored_videos()) == await tube.notifications() == 3


async def test_retitling_an_old_video_is_no_upload(tube, channel):
    video = await tube.publish(channel, "Old", published_at=tube.now() - timedelta(days=900))
    video.title = "Retitled"
    await tube.announce(video)
    assert ((await tube.stored_videos())[video.id]["title"], await tube.notifications()) == (
        "Retitled",
        0,
    )


async def test_a_flood_of_old_videos_that_the_api_lacks_starts_no_waiting_loop(tube, channel):
    old = [
        tube.add_video(channel, published_at=tube.now() - timedelta(days=900), in_api=False)
        for _ in range(60)
    ]
    assert await post(tube, channel, documents.push(*old)) == 204
    await tube.later(minutes=2)
    assert {job["state"] for job in await tube.jobs("FetchNewYouTubeVideo")} == {"succeeded"}
    assert tube.api.calls["videos"] == 2


async def test_a_video_that_the_api_does_not_know_yet_is_awaited_for_an_hour(tube, channel):
    late, never = [await tube.publish(channel, in_api=False) for _ in range(2)]
    for _ in range(5):
        await tube.later(minutes=10)
    assert all(video["available"] for video in (await tube.stored_videos()).values())
    late.in_api = True
    await tube.later(minutes=15)
    stored = await tube.stored_videos()
    assert (stored[late.id]["views"], stored[never.id]["available"]) == (100, False)


async def test_a_tombstone_keeps_history_and_only_the_api_undoes_it(tube, channel):
    video = await tube.publish(channel)
    await tube.later(hours=2)
    await tube.delete(video)
    await tube.announce(video)
    await tube.later(minutes=2)
    assert not (await tube.stored_videos())[video.id]["available"]
    assert await tube.db.fetchval("select count(*) from creators.video_stats") == 1

    video.in_api = True
    await tube.announce(video)
    await tube.later(minutes=2)
    assert ((await tube.stored_videos())[video.id]["available"], await tube.notifications()) == (
        True,
        1,
    )


async def test_only_a_valid_signature_stores_a_push(tube, channel):
    """websub.rocks 300 to 302."""
    body = documents.push(tube.add_video(channel))
    (subscription,) = tube.hub.subscriptions(channel.id)
    assert await post(tube, channel, body, {}) == 403
    for forged in (
        subscription.sign(b"other"),
        subscription.sign(body, "md5"),
        {"X-Hub-Signature": "sha1=é"},
    ):
        assert await post(tube, channel, body, forged) == 204
    assert not await tube.stored_videos()

    for count, algorithm in enumerate(("sha1", "sha256", "sha384", "sha512"), 1):
        body = documents.push(tube.add_video(channel))
        assert await post(tube, channel, body, subscription.sign(body, algorithm)) == 204
        assert len(await tube.stored_videos()) == count


async def test_malformed_oversized_or_foreign_pushes_store_nothing(tube, channel):
    await tube.track(other := tube.add_channel("other"))
    foreign = await tube.publish(other)
    body = documents.push(tube.add_video(channel, "TITLE"))
    with_entity = body.replace(b"<feed", b'<!DOCTYPE feed [<!ENTITY e "x">]><feed').replace(
        b"TITLE", b"&e;"
    )
    for bad, status in [
        (with_entity, 400),
        (with_entity.decode().replace("UTF-8", "UTF-16").encode("utf-16"), 400),
        (body[:-20], 400),
        (b"<html/>", 400),
        (documents.push(tube.add_video(other)), 204),
        (
            documents.tombstone(foreign, tube.now()).replace(
                other.id.encode(), channel.id.encode()
            ),
            204,
        ),
    ]:
        assert await post(tube, channel, bad) == status
    with pytest.warns(ResourceWarning):
        assert await post(tube, channel, body + b" " * 2**21) == 413
    assert [(id, video["available"]) for id, video in (await tube.stored_videos()).items()] == [
        (foreign.id, True)
    ]


async def test_verification_is_answered_only_for_the_pending_request(tube):
    """Includes websub.rocks 205."""
    tube.hub.verifies_at_once = False
    await tube.track(tube.add_channel("tea"))
    (form,) = tube.hub.requests
    good = {
        "hub.mode": "subscribe",
        "hub.topic": form["hub.topic"],
        "hub.challenge": "42",
        "hub.lease_seconds": "600",
    }

    async def verify(changes, suffix=""):
        return await tube.service.deps.session.get(
            form["hub.callback"] + suffix, params=good | changes
        )

    for changes in (
        {"hub.topic": "other"},
        {"hub.mode": "unsubscribe"},
        {"hub.challenge": "<script>"},
        {"hub.lease_seconds": "x"},
    ):
        assert (await verify(changes)).status == 404
    assert (await verify({}, "x")).status == 404
    response = await verify({})
    assert (await response.read(), response.content_type) == (b"42", "application/octet-stream")
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert (await verify({})).status == 404


@pytest.mark.parametrize("status", [307, 308])
async def test_a_hub_that_moved_gets_the_request_at_its_new_address(tube, status):
    """websub.rocks 203 and 204."""
    tube.answer_next(
        "/subscribe", web.Response(status=status, headers={"Location": "/subscribe?moved"})
    )
    await tube.track(channel := tube.add_channel("tea"))
    assert len(tube.hub.subscriptions(channel.id)) == 1


async def test_the_granted_lease_is_renewed_halfway(tube):
    tube.hub.lease_seconds = 36_000
    await tube.track(channel := tube.add_channel("tea"))
    await keep_up(tube, hours=3.9)
    assert len(tube.hub.requests) == 1
    await keep_up(tube, hours=1.2)
    await tube.travel(hours=9)
    assert await tube.announce(tube.add_video(channel)) == [204]


async def test_while_the_hub_is_down_for_days_the_old_lease_and_then_polls_serve(tube, channel):
    tube.hub.down = True
    await keep_up(tube, days=3)
    (_, renewal) = await tube.jobs("SubscribeYouTubeChannel")
    assert (renewal["attempts"], "503" in renewal["wait_reason"]) == (0, True)
    assert await tube.announce(tube.add_video(channel)) == [204]

    await keep_up(tube, days=3)
    missed = await tube.publish(channel)
    await keep_up(tube, minutes=30)
    assert missed.id in await tube.stored_videos()

    tube.hub.down = False
    await tube.later(seconds=60)
    assert not tube.hub.subscriptions(channel.id)  # Retry-After was 120
    await tube.later(seconds=65)
    assert len(tube.hub.subscriptions(channel.id)) == 1


async def test_a_request_that_is_refused_or_never_verified_is_repeated_ever_later(tube):
    tube.answer_next("/subscribe", web.Response(status=409))
    tube.hub.verifies_at_once = False
    await tube.track(tube.add_channel("tea"))
    assert "409" in (await tube.get("/api/youtube"))["last_problem"]
    asked = []
    for _ in range(4):
        await keep_up(tube, minutes=61)
        asked.append(len(tube.hub.requests))
    assert asked == [1, 1, 2, 2]


async def test_a_denial_ends_the_subscription_until_the_next_day(tube, channel):
    (denied,) = tube.hub.subscriptions(channel.id)
    await tube.hub.deny(channel.id, "not today")
    await keep_up(tube, hours=2)
    status = await tube.get("/api/youtube")
    assert (status["subscribed"], status["last_problem"]) == (0, "the hub denied it: not today")
    assert (
        await tube.service.deps.session.post(denied.callback, data=b"", headers=denied.sign(b""))
    ).status == 404
    await keep_up(tube, hours=23)
    assert (await tube.get("/api/youtube"))["subscribed"] == 1


async def test_a_channel_that_nobody_watches_is_unsubscribed_and_can_come_back(tube, channel):
    assert (await tube.service.client.delete("/api/watchers/1")).status == 204
    assert await tube.announce(tube.add_video(channel)) == [410]
    await keep_up(tube, minutes=5)
    assert not tube.hub.subscriptions(channel.id)
    await tube.track(channel)
    assert await tube.announce(tube.add_video(channel)) == [204]


async def test_a_changed_public_url_is_subscribed_at_once(start_tube, tube, channel):
    await start_tube(public_url="{url}/moved")
    assert (await tube.get("/api/youtube"))["subscribed"] == 0
    await keep_up(tube, minutes=5)
    assert tube.hub.subscriptions(channel.id)[-1].callback.startswith(
        f"{tube.service.url}/moved/websub/"
    )
    assert (await tube.get("/api/youtube"))["subscribed"] == 1
