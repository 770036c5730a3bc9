import aiohttp
from aiohttp import web

from postbox import JobFilter
from postbox.handlers.imports.jobs import ProcessWatcherImportRun
from postbox.handlers.youtube.jobs.imports import ImportWatcherFromUrl

UNKNOWN = "UCz9Y8x7W6v5U4t3S2r1Q0pA"


async def outcomes(tube, run_id):
    return (await tube.get(f"/api/imports/{run_id}/items"))["items"]


async def progress(tube, run_id):
    run = await tube.get(f"/api/imports/{run_id}")
    return run["state"], run["total"], run["done"], run["failed"]


async def test_an_import_gives_a_watched_profile_with_its_latest_videos_and_a_subscription(tube):
    channel = tube.add_channel(
        "TeaCat", title="Tea & Cat", subscribers=12_345, description="Green tea"
    )
    video = tube.add_video(channel, "Sencha")

    run_id = await tube.start_import(["https://www.youtube.com/@teacat"])

    assert await progress(tube, run_id) == ("finished", 1, 1, 0)
    (profile,) = (await tube.get("/api/profiles"))["items"]
    expected = {
        "external_id": channel.id,
        "handle": "teacat",
        "title": "Tea & Cat",
        "followers": 12_300,
    }
    assert profile.items() >= (expected | {"active": True, "tracked": True}).items()
    (stored,) = (await tube.get(f"/api/profiles/{profile['id']}/videos"))["items"]
    assert (stored["external_id"], stored["title"]) == (video.id, "Sencha")
    assert (tube.api.calls["videos"], await tube.notifications()) == (0, 0)
    assert len(tube.hub.subscriptions(channel.id)) == 1
    assert (
        len(await tube.jobs("DetectProfileLanguage"))
        == len(await tube.jobs("SendNotificationEmail"))
        == 1
    )


async def test_every_kind_of_url_leads_to_the_same_profile_and_one_watcher(tube):
    other = tube.add_channel("other")
    channel = tube.add_channel(
        "tea", username="old", custom_name="Tea", playlists=["PLa1B2c3D4e5F6"], featured=[other.id]
    )
    video = tube.add_video(channel)
    paths = [
        "@tea",
        "user/old",
        "c/Tea",
        f"watch?v={video.id}",
        "playlist?list=PLa1B2c3D4e5F6",
        f"channel/{channel.id}",
    ]

    run_id = await tube.start_import([f"youtube.com/{path}" for path in paths])
    await tube.track(channel)

    (watcher,) = (await tube.get("/api/watchers"))["items"]
    assert [[item["profile_id"]] for item in await outcomes(tube, run_id)] == [
        watcher["profile_ids"]
    ] * 6


async def test_ids_are_looked_up_fifty_to_a_call(tube):
    await tube.service.box.queues.pause("cross-platform-related")
    await tube.service.box.queues.pause("youtube-feeds")
    await tube.service.box.queues.pause("websub")
    run_id = await tube.start_import([tube.add_channel(f"c{n}").id for n in range(101)])
    assert await progress(tube, run_id) == ("finished", 101, 101, 0)
    assert tube.api.units() == 3


async def test_a_custom_url_never_resolves_to_a_stranger_of_the_same_name(tube):
    tube.add_channel("tea", username="tea")
    (item,) = await outcomes(tube, await tube.start_import(["youtube.com/c/tea"]))
    assert (item["state"], tube.api.units()) == ("failed", 0)
    assert "@handle" in item["reason"]


async def test_bad_rows_are_reported_and_stop_nothing(tube):
    channel = tube.add_channel("tea")
    form = aiohttp.FormData({"platform": "youtube"})
    form.add_field(
        "file",
        f"URL\n{UNKNOWN}\nnon\0sense\n@tea\n{channel.id}\n{channel.id}".encode("utf-16"),
        filename="a.txt",
    )
    run_id = (await (await tube.service.client.post("/api/imports", data=form)).json())["id"]
    await tube.service.drain()

    assert await progress(tube, run_id) == ("finished", 4, 2, 2)
    assert [
        (item["row"], item["text"], item["reason"]) for item in (await outcomes(tube, run_id))[1:3]
    ] == [
        (2, UNKNOWN, f"YouTube has no channel {UNKNOWN}"),
        (3, "nonsense", "no YouTube or Instagram URL, channel id or @handle in this row"),
    ]


async def test_an_import_that_cannot_work_is_refused_with_the_cause(tube):
    for body, status, cause in [
        ({"urls": ["@tea"]}, 422, "name the platform"),
        ({"urls": []}, 422, "no rows"),
        ({"urls": "tea"}, 422, "urls"),
        ({"urls": [UNKNOWN], "workspace_id": 9}, 404, "no workspace 9"),
        ({"urls": [UNKNOWN], "watcher_id": 9}, 404, "no watcher 9"),
    ]:
        response = await tube.service.client.post("/api/imports", json=body)
        assert response.status == status
        assert cause in await response.text()
    assert (await tube.get("/api/imports"))["items"] == []


async def test_without_a_key_youtube_items_wait_while_instagram_ones_reach_a_collector(start_tube):
    tube = await start_tube(api_key="")
    run_id = await tube.start_import([UNKNOWN, "instagram.com/tea"])
    collector = await tube.service.client_with("collector")
    (job,) = (await (await collector.post("/api/collector/jobs/lease", json={"wait": 0})).json())[
        "jobs"
    ]
    result = {"lease": job["lease"], "result": {"id": "17", "username": "tea"}}
    assert (
        await collector.post(f"/api/collector/jobs/{job['id']}/complete", json=result)
    ).status == 200

    assert await progress(tube, run_id) == ("running", 2, 1, 0)
    (waiting,) = await tube.jobs("ImportWatcherFromUrl")
    assert (waiting["state"], waiting["attempts"]) == ("ready", 0)
    assert "YOUTUBE_API_KEY" in ImportWatcherFromUrl.missing(tube.service.deps)


async def test_a_job_that_fails_for_good_ends_the_run_and_a_retry_mends_it(tube):
    channel = tube.add_channel("tea")
    for _ in range(3):
        tube.answer_next("/youtube/v3/channels", web.Response(status=502, text="<html>Bad Gateway"))
    run_id = await tube.start_import([channel.id])
    for _ in range(2):
        await tube.later(minutes=5)
    assert await progress(tube, run_id) == ("finished", 1, 0, 1)
    assert "502" in (await outcomes(tube, run_id))[0]["reason"]

    await tube.service.box.jobs.retry(JobFilter(name="ImportWatcherFromUrl"))
    await tube.service.drain()
    assert await progress(tube, run_id) == ("finished", 1, 1, 0)


async def test_a_cancelled_job_ends_its_item(start_tube):
    tube = await start_tube(api_key="")
    run_id = await tube.start_import([UNKNOWN])
    await tube.service.box.jobs.cancel(JobFilter(name="ImportWatcherFromUrl"))
    await tube.service.drain()
    assert await progress(tube, run_id) == ("finished", 1, 0, 1)


async def test_processing_a_finished_run_again_changes_nothing(tube):
    run_id = await tube.start_import([tube.add_channel("tea").id, UNKNOWN])
    await tube.run(ProcessWatcherImportRun(run_id=run_id))
    assert await progress(tube, run_id) == ("finished", 2, 1, 1)
    assert len(await tube.jobs("SendNotificationEmail")) == 1


async def test_a_row_gives_each_of_its_channels_once_and_a_repeat_says_so(tube):
    tea = tube.add_channel("tea")
    cat = tube.add_channel("cat")

    run_id = await tube.start_import([f"{tea.id} youtube.com/@tea {cat.id}", cat.id])

    assert await progress(tube, run_id) == ("finished", 2, 2, 0)
    assert (await tube.get(f"/api/imports/{run_id}"))["skipped"] == 2
    assert [
        (item["row"], item["state"], item["reason"]) for item in await outcomes(tube, run_id)
    ] == [
        (1, "done", None),
        (1, "skipped", "tea is the same profile as another in this row"),
        (1, "done", None),
        (2, "skipped", f"{cat.id} repeats row 1"),
    ]
