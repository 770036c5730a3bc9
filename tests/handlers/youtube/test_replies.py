from datetime import timedelta

import pytest
from aiohttp import web

from postbox.handlers.youtube.client.api import Refused, YouTubeApi
from postbox.handlers.youtube.client.resources import parse_duration
from postbox.handlers.youtube.client.site import YouTubeSite
from postbox.handlers.youtube.jobs.statistics import SyncYouTubeVideoStats
from postbox.outbound.errors import Retryable, Throttled


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("PT3M", 180),
        ("P1DT3H", 97_200),
        ("422s", 422),
        ("422.500s", 422),
        ("0s", None),
        ("P0D", None),
        ("-5s", None),
        ("", None),
    ],
)
def test_a_duration_is_read_in_both_of_googles_forms(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("message", "info", "raised"),
    [
        ("No.", {"domain": "googleapis.com", "reason": "BILLING_DISABLED"}, Throttled),
        ("No.", {"domain": "googleapis.com", "reason": "A_REASON_YET_TO_COME"}, Throttled),
        ("An API key cannot read this playlist.", {}, Refused),
    ],
)
async def test_a_403_is_sorted_by_its_reason_and_not_by_its_words(tube, message, info, raised):
    error = {"message": message, "errors": [{"reason": "forbidden"}], "details": [info]}
    tube.answer_next("/youtube/v3/channels", web.json_response({"error": error}, status=403))
    with pytest.raises(raised):
        await tube.service.deps.client(YouTubeApi).channel_with_handle("tea")


async def test_a_custom_name_is_read_past_the_consent_page(tube):
    channel = tube.add_channel("tea", custom_name="TeaTime")
    site = tube.service.deps.client(YouTubeSite)
    assert await site.channel_behind("TeaTime") == channel.id

    tube.answer_next("/c/TeaTime", web.Response(status=302, headers={"Location": "/consent"}))
    with pytest.raises(Retryable, match="consent"):
        await site.channel_behind("TeaTime")


async def test_a_premiere_is_upcoming_until_it_has_a_duration(tube):
    profile_id = await tube.track(channel := tube.add_channel("tea"))
    starts_at = tube.now().replace(microsecond=0) + timedelta(hours=20)
    video = await tube.publish(channel, starts_at=starts_at)
    await tube.later(minutes=2)
    stored = (await tube.stored_videos())[video.id]
    assert (stored["upcoming"], stored["starts_at"]) == (True, starts_at)

    await tube.travel(days=1)
    await tube.run(SyncYouTubeVideoStats(profile_id=profile_id))
    stored = (await tube.stored_videos())[video.id]
    assert (stored["upcoming"], stored["duration_seconds"]) == (False, 422)
