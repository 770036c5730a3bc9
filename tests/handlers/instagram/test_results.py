from datetime import UTC, datetime, timedelta, timezone

from postbox.handlers.pipeline.jobs.run import start_run
from tests.handlers.instagram.support import DAY, get, items, job_row, queue_scrapes, start_import

BAD_FIELDS = [
    ("id", 9001),
    ("id", ""),
    ("username", "mira\n"),
    ("biography", ["text"]),
    ("biography", "x" * 20_001),
    ("follower_count", "12k"),
    ("follower_count", -2),
    ("follower_count", 10**30),
    ("follower_count", float("nan")),
    ("media_count", True),
    ("links", "https://shop.example"),
    ("posts", [{"code": "no id"}]),
    ("posts", [{"id": "1", "like_count": 1.5}]),
    ("posts", [{"id": "1", "taken_at": "2999-01-01T00:00:00Z"}]),
    ("scraped_at", "yesterday"),
    ("scraped_at", "\ud83c"),
    ("id", "\ud83c"),
    ("scraped_at", datetime.now(UTC).replace(tzinfo=None).isoformat()),
    ("scraped_at", "0001-01-01T00:00:00+14:00"),
    ("scraped_at", "2999-01-01T00:00:00Z"),
    ("username", "someone.else"),
]


async def test_a_bad_result_names_its_field_stores_nothing_and_keeps_the_lease(service, collector):
    await queue_scrapes(service, "mira")
    [job] = await collector.lease()

    for field, value in BAD_FIELDS:
        reply = await collector.complete(job, **{field: value})
        assert (reply.status, f"result.{field}" in reply.body["detail"]) == (422, True), (
            field,
            reply,
        )
    too_large = await collector.complete(job, padding="x" * 2**21)
    assert (too_large.status, "2 MiB" in too_large.body["detail"]) == (413, True)
    for body in (b"{", b"\xff\xfe\xfd", b"[" * 100_000):
        assert (
            await collector.client.post(f"/api/collector/jobs/{job['id']}/complete", data=body)
        ).status == 400
    assert (await collector.fail(job, "bored")).status == 422

    assert await items(service, "/api/profiles") == []
    assert (await collector.complete(job, unknown_field={"is": "ignored"})).status == 200
    assert (await job_row(service, job))["attempts"] == 1


async def test_hostile_text_is_stored_as_text(service, collector):
    text = "<script>alert(1)</script>\x00 '); -- \ud83c"
    await queue_scrapes(service, "mira")

    await collector.scrape(
        full_name=text, biography=text, links=[text], posts=[{"id": "1", "caption": text}]
    )

    stored = await service.db.fetchrow(
        "select p.title, description, v.title from creators.profiles p"
        " join creators.videos v on v.profile_id = p.id"
    )
    assert set(stored) == {"<script>alert(1)</script> '); -- \ufffd"}


async def test_times_may_have_any_offset_and_odd_keys_are_ignored(service, collector):
    moment = datetime.now(timezone(timedelta(hours=23)))
    await queue_scrapes(service, "mira")

    posts = [{"id": "1", "taken_at": moment.isoformat()}]
    await collector.scrape(scraped_at=moment.isoformat(), posts=posts, **{"\ud83c": 1})

    assert await service.db.fetchval("select last_post_at from creators.profiles") == moment


async def test_hidden_and_absent_counts_are_unknown_and_zero_is_zero(service, collector):
    await queue_scrapes(service, "mira")

    await collector.scrape(
        follower_count=-1, media_count=0, posts=[{"id": "1", "like_count": -1, "comment_count": 0}]
    )

    metrics = await service.db.fetchrow(
        "select followers, following, post_count from creators.profile_metrics"
    )
    assert tuple(metrics) == (None, None, 0)
    assert tuple(await service.db.fetchrow("select likes, comments from creators.video_stats")) == (
        None,
        0,
    )


async def test_what_a_page_does_not_show_overwrites_nothing(service, collector):
    await queue_scrapes(service, "mira")
    await collector.scrape(
        biography="Brot",
        follower_count=1200,
        following_count=80,
        media_count=41,
        is_private=True,
        links=["https://shop.example"],
        posts=[{"id": "1", "like_count": 40, "comment_count": 4}],
    )
    await queue_scrapes(service, "mira")

    await collector.scrape(posts=[{"id": "1", "comment_count": 5}])

    profile = await service.db.fetchrow(
        "select description, followers, following, post_count, is_private from creators.profiles"
    )
    assert tuple(profile) == ("Brot", 1200, 80, 41, True)
    post = await service.db.fetchrow("select likes, comments from creators.videos")
    assert tuple(post) == (40, 5)
    assert [link["removed_at"] for link in await items(service, "/api/links")] == [None]


async def test_a_new_post_without_a_time_makes_regularity_unknown_not_zero(service, collector):
    old = {"id": "1", "taken_at": "2024-05-01T00:00:00Z"}
    for handle, posts in {"silent": [old], "posting": [old, {"id": "2"}]}.items():
        await start_import(service, handle)
        await collector.scrape(id=handle, follower_count=1200, posts=posts)
    today = datetime.now(UTC).date()
    await service.travel(DAY)

    await start_run(service.box, service.settings, today)
    await service.drain()

    regularity = {}
    for profile in await items(service, "/api/profiles"):
        figures = await get(service, f"/api/profiles/{profile['id']}/figures")
        regularity[profile["handle"]] = figures["regularity"]
    assert regularity == {"silent": 0, "posting": None}


async def test_posts_without_times_or_counts_get_none_and_erase_none(service, collector):
    taken_at = datetime(2024, 5, 1, tzinfo=UTC)
    seen = {"id": "1", "taken_at": taken_at.isoformat(), "like_count": 40, "comment_count": 4}
    await queue_scrapes(service, "mira")
    await collector.scrape(posts=[seen])
    await service.travel(DAY)
    await queue_scrapes(service, "mira")

    await collector.scrape(posts=[{"id": "1"}, {"id": "2", "caption": "Rye"}])

    posts = await service.db.fetch(
        "select published_at, likes, comments from creators.videos order by external_id"
    )
    assert list(map(tuple, posts)) == [(taken_at, 40, 4), (None, None, None)]
    assert await service.db.fetchval("select count(*) from creators.video_stats") == 1
    assert await service.db.fetchval("select last_post_at from creators.profiles") == taken_at


async def test_a_pinned_old_post_does_not_count_as_the_latest(service, collector):
    pinned, latest = datetime(2021, 5, 1, tzinfo=UTC), datetime(2024, 5, 1, tzinfo=UTC)
    await queue_scrapes(service, "mira")

    await collector.scrape(
        posts=[
            {"id": "1", "taken_at": pinned.isoformat()},
            {"id": "2", "taken_at": latest.isoformat()},
        ]
    )

    profile = await service.db.fetchrow("select id, last_post_at from creators.profiles")
    assert profile["last_post_at"] == latest
    assert [
        post["external_id"]
        for post in await items(service, f"/api/profiles/{profile['id']}/videos")
    ] == ["2", "1"]


async def test_a_late_result_fills_its_own_day_and_leaves_newer_counts(service, collector):
    earlier = datetime.now(UTC) - timedelta(days=2)
    await queue_scrapes(service, "mira")
    await collector.scrape(follower_count=20)
    await queue_scrapes(service, "mira")

    await collector.scrape(follower_count=10, scraped_at=earlier.isoformat())

    days = await service.db.fetch(
        "select day, followers from creators.profile_metrics order by day"
    )
    assert (days[0]["day"], [day["followers"] for day in days]) == (earlier.date(), [10, 20])
    assert [profile["followers"] for profile in await items(service, "/api/profiles")] == [20]


async def test_an_account_that_turns_private_keeps_its_posts_and_gives_counts(service, collector):
    await queue_scrapes(service, "mira")
    await collector.scrape(posts=[{"id": "1"}])
    await queue_scrapes(service, "mira")

    await collector.scrape(is_private=True, follower_count=50, posts=[])

    assert tuple(
        await service.db.fetchrow("select is_private, followers from creators.profiles")
    ) == (True, 50)
    assert await service.db.fetchval("select count(*) from creators.videos where available") == 1
