import asyncio
import csv
import io
import json
import os
import sys
from datetime import UTC, datetime, timedelta

import anyio

from postbox.handlers.profiles.store.profiles import ProfileSnapshot, store_profile
from postbox.handlers.profiles.store.videos import VideoSnapshot, store_videos


async def test_watchers_decide_what_is_tracked_and_removing_them_keeps_history(tube):
    client = tube.service.client

    async def create(kind, **body):
        response = await client.post(f"/api/{kind}", json=body)
        assert response.status == 201
        return (await response.json())["id"]

    async def flags():
        (profile,) = (await tube.get("/api/profiles"))["items"]
        return profile["tracked"], profile["priority"]

    owner = await create("owners", name="Pro", pro=True, timezone="Europe/Berlin")
    watcher = await create(
        "watchers", name="Teas", workspace_id=await create("workspaces", name="W", owner_id=owner)
    )
    await tube.start_import([tube.add_channel("tea").id], watcher_id=watcher)
    assert await flags() == (True, True)
    plain = await create("watchers", name="Plain", profile_ids=[1])
    await client.delete(f"/api/owners/{owner}")
    assert await flags() == (True, False)
    await client.delete(f"/api/watchers/{plain}/profiles/1")
    assert await flags() == (False, False)
    assert await tube.db.fetchval("select count(*) from creators.profile_metrics") == 1


async def test_wrong_records_are_refused(start_service):
    client = (await start_service()).client
    for method, path, body, status in [
        ("POST", "owners", {"name": "A", "timezone": "Mars/Olympus"}, 422),
        ("POST", "owners", {"name": "A", "email": "a@example.org\nBcc: b"}, 422),
        ("POST", "owners", {"name": "A", "quiet_from": "22:00:00"}, 422),
        ("POST", "workspaces", {"name": "A", "owner_id": 9}, 404),
        ("POST", "watchers", {"name": "A", "profile_ids": [9]}, 404),
        ("DELETE", "owners/1", None, 409),
        ("DELETE", "workspaces/1", None, 409),
        ("GET", "profiles/9/videos", None, 404),
        ("GET", "imports/9", None, 404),
    ]:
        assert (path, (await client.request(method, f"/api/{path}", json=body)).status) == (
            path,
            status,
        )


async def test_exported_text_stays_text_in_a_spreadsheet(tube):
    profile_id = await tube.track(
        tube.add_channel("tea", title='=HYPERLINK("x");=1', subscribers=None)
    )
    response = await tube.service.client.get(f"/api/profiles/{profile_id}/history.csv")
    (row,) = csv.DictReader(io.StringIO((await response.read()).decode("utf-8-sig")))
    assert (row["day"], row["title"], row["followers"]) == (
        str(tube.now().date()),
        '\'=HYPERLINK("x");=1',
        "",
    )


async def test_videos_are_paged_newest_first_with_undated_ones_last(tube):
    profile_id = await tube.track(tube.add_channel("tea"))
    times = {"a": None, "b": tube.now(), "c": None, "d": tube.now() - timedelta(days=1)}
    await store_videos(
        tube.db,
        [
            VideoSnapshot(profile_id=profile_id, external_id=i, published_at=t)
            for i, t in times.items()
        ],
    )
    seen = ""
    cursor = ""
    while cursor is not None:
        page = await tube.get(f"/api/profiles/{profile_id}/videos?limit=1&cursor={cursor}")
        seen = seen + page["items"][0]["external_id"]
        cursor = page["next"]
    assert seen == "bdca"


async def test_a_handle_follows_its_latest_holder_and_a_late_snapshot_only_fills_its_day(db):
    async def store(external_id, day, followers):
        at = datetime(2031, 1, day, tzinfo=UTC)
        seen = ProfileSnapshot(
            platform="youtube",
            external_id=external_id,
            handle="Tea",
            followers=followers,
            observed_at=at,
        )
        await store_profile(db, seen)

    await store("old", 2, 20)
    await store("new", 3, 5)
    await store("old", 1, 10)
    profiles = await db.fetch(
        "select external_id, handle, followers from creators.profiles order by id"
    )
    assert list(map(tuple, profiles)) == [("old", None, 20), ("new", "tea", 5)]
    assert await db.fetchval("select count(*) from creators.profile_metrics") == 3


async def test_a_profile_that_another_connection_is_just_making_is_still_found(db):
    def seen(day):
        return ProfileSnapshot(
            platform="youtube", external_id="tea", observed_at=datetime(2031, 1, day, tzinfo=UTC)
        )

    async with db.acquire() as connection, connection.transaction():
        profile_id = await store_profile(connection, seen(2))
        earlier = asyncio.create_task(store_profile(db, seen(1)))
        while not await db.fetchval(
            "select count(*) from pg_stat_activity"
            " where datname = current_database() and wait_event_type = 'Lock'"
        ):
            await anyio.sleep(0.01)
    assert await earlier == profile_id


async def test_the_command_line_imports_into_a_new_workspace_and_shows_each_outcome(
    tube, database_url, tmp_path
):
    async def postbox(*arguments):
        environment = os.environ | {"DATABASE_URL": database_url}
        done = await anyio.run_process(
            [sys.executable, "-m", "postbox", *arguments], env=environment, cwd=tmp_path
        )
        assert b"not set up" not in done.stderr
        return done.stdout.decode("utf-8-sig").strip()

    owner = await postbox("owner:create", "Ada", "--quiet", "22:00-7:00")
    workspace = await postbox("workspace:create", "Teas", "--owner", owner)
    (tmp_path / "list.txt").write_text(f"{tube.add_channel('tea').id}\nyoutube.com/@nobody\n")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(tube.service.box.work, ["imports-youtube"])
        items = json.loads(await postbox("import", "list.txt", "--workspace", workspace, "--json"))
        tasks.cancel_scope.cancel()
    assert [(item["state"], item["reason"]) for item in items] == [
        ("done", None),
        ("failed", "YouTube has no channel @nobody"),
    ]
    (watcher,) = (await tube.get(f"/api/watchers?workspace_id={workspace}"))["items"]
    assert watcher["name"] == "Tea"
    assert (await tube.get("/api/owners"))["items"][1]["quiet_until"] == "07:00:00"
    await postbox("watcher:link", str(watcher["id"]), str(watcher["profile_ids"][0]), "--undo")
    assert (await tube.get(f"/api/watchers/{watcher['id']}"))["profile_ids"] == []
    await postbox("workspace:remove", workspace)
    assert (await tube.get("/api/watchers"))["items"] == []
    audited = [entry["action"] for entry in (await tube.get("/api/audit"))["items"]]
    assert {"owner:create", "workspace:create", "watcher:link", "workspace:remove"} <= set(audited)
