from datetime import timedelta

import pytest

from tests.handlers.mail.test_sending import body, parse


async def wait_for_mail(tube, minutes=4):
    for _ in range(minutes):
        await tube.later(seconds=61)


async def track_one(tube):
    await tube.track(channel := tube.add_channel("tea"))
    tube.mailbox.messages.clear()
    await tube.later(minutes=61)
    return channel


def subjects(tube):
    return [parse(wire)["Subject"] for wire in tube.mailbox.messages]


@pytest.mark.parametrize("is_pushed", [True, False])
async def test_a_video_withdrawn_in_quiet_hours_is_not_mailed(tube, is_pushed):
    channel = await track_one(tube)
    await tube.db.execute("update creators.owners set quiet_from = '11:00', quiet_until = '20:00'")
    withdrawn = await tube.publish(channel)
    kept = await tube.publish(channel)
    await wait_for_mail(tube)
    withdrawn.in_api = False
    if is_pushed:
        await tube.delete(withdrawn)
    await tube.later(hours=9)
    await wait_for_mail(tube)

    assert subjects(tube) == ["New video from Tea"]
    assert kept.id in body(tube.mailbox.messages[0])


@pytest.mark.parametrize(("withdrawn", "digests"), [(1, ["2 updates from Postbox"]), (3, [])])
async def test_a_digest_leaves_out_what_was_withdrawn_while_it_gathered(tube, withdrawn, digests):
    channel = await track_one(tube)
    videos = [await tube.publish(channel) for _ in range(13)]
    await wait_for_mail(tube)
    mailed = "".join(map(body, tube.mailbox.messages))
    gathered = [video for video in videos if video.id not in mailed]
    for video in gathered[:withdrawn]:
        video.in_api = False
    await tube.later(hours=1)
    await wait_for_mail(tube)

    assert subjects(tube)[10:] == digests
    assert gathered[0].id not in "".join(map(body, tube.mailbox.messages))


async def test_a_premiere_is_announced_as_upcoming_with_its_start_on_the_owners_clock(tube):
    channel = await track_one(tube)
    await tube.db.execute("update creators.owners set timezone = 'Asia/Tokyo'")
    starts_at = (tube.now() + timedelta(days=14)).replace(hour=9, minute=30)
    await tube.publish(channel, "Oolong", starts_at=starts_at)
    await wait_for_mail(tube)

    assert subjects(tube) == ["Upcoming video from Tea"]
    assert f"Oolong (starts {starts_at:%Y-%m-%d} at 18:30 JST)" in body(tube.mailbox.messages[0])


async def test_without_quota_a_mail_waits_ten_minutes_and_claims_no_more_than_is_known(tube):
    channel = await track_one(tube)
    tube.api.quota["data"] = 0
    await tube.publish(channel)
    await wait_for_mail(tube, minutes=9)
    assert subjects(tube) == []
    await wait_for_mail(tube, minutes=3)
    assert subjects(tube) == ["New or upcoming video from Tea"]
