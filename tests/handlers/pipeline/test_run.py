import asyncio
import os
import re
import subprocess
import sys
from datetime import timedelta

import anyio
import pytest

from postbox.handlers.pipeline.jobs import phases
from postbox.handlers.pipeline.jobs.run import RunPipeline, resume_run, start_run
from postbox.handlers.pipeline.store import rollups
from postbox.testing.mailbox import serve_mailbox
from tests.handlers.pipeline import formulas, seeded
from tests.handlers.pipeline.seeded import DAY, Profile, ago

DERIVED = (
    "daily_figures daily_scores daily_trends watcher_rollups leaderboard_entries"
    " trending_videos category_figures"
    " explorer daily_counts workspace_rollups owner_rollups"
)


@pytest.fixture
async def profiles(db):
    made = seeded.make_profiles(60, seed=3)
    await seeded.store(db, made)
    return made


@pytest.fixture
async def service(start_service, profiles):
    return await start_service(pipeline={"batch_size": 25})


async def run(service, day=DAY):
    await start_run(service.box, service.settings, day)
    await service.drain()


async def read_all(service, path, **query):
    items, query = [], {"limit": 7, **query}
    while True:
        page = await (await service.client.get(path, params=query, raise_for_status=True)).json()
        items += page["items"]
        if not page["next"]:
            return items
        query["cursor"] = page["next"]


async def everything(db):
    return {
        table: set(map(tuple, await db.fetch(f"table creators.{table}")))
        for table in DERIVED.split()
    }


async def break_rollups(db, condition):
    await db.execute(
        f"alter table creators.watcher_rollups add constraint broken check (not ({condition}))"
    )


async def test_the_routes_give_what_a_run_has_worked_out(service, profiles):
    await run(service, ago(1))
    await run(service)

    scores = await read_all(service, "/api/scores")
    assert {s["profile_id"]: s["score"] for s in scores} == pytest.approx(
        formulas.scores(profiles), abs=0.0501
    )
    assert [s["score"] for s in scores] == sorted((s["score"] for s in scores), reverse=True)
    assert await read_all(service, "/api/scores", platform="youtube") == [
        s for s in scores if s["platform"] == "youtube"
    ]
    trending = await read_all(service, "/api/trending")
    assert trending and all(one["trend"] >= 2 for one in trending)
    assert (
        await (await service.client.get(f"/api/profiles/{scores[0]['profile_id']}/figures")).json()
        == scores[0]
    )

    board = await read_all(service, "/api/leaderboards", metric="gain", period=7)
    before = {
        p["profile_id"]: p["rank"]
        for p in await read_all(service, "/api/leaderboards", date=str(ago(1)))
    }
    assert [place["profile_id"] for place in board] == formulas.leaderboard(
        profiles, "gain", 7, 1, {}
    )
    assert [p["rank_change"] for p in board] == [
        before[p["profile_id"]] - p["rank"] if p["profile_id"] in before else None for p in board
    ]

    busy = next(id for id in range(1, 41, 2) if formulas.rollup(profiles, [id]))
    for query, watcher_ids in (({}, range(1, 41, 2)), ({"watcher_id": busy}, [busy])):
        today, *_ = await read_all(service, "/api/workspaces/2/rollups", limit=1, **query)
        assert today == {"day": str(DAY), **formulas.rollup(profiles, watcher_ids)}
    assert await read_all(service, "/api/workspaces/1/rollups", watcher_id=busy) == []
    assert len(await read_all(service, "/api/trending/videos")) == len(
        formulas.trending_videos(profiles)
    )
    assert len(await read_all(service, "/api/categories", limit=1)) == 4
    assert (await service.client.get("/api/workspaces/9/rollups")).status == 404


async def test_a_day_can_be_run_again_and_an_older_one_leaves_the_explorer_alone(service):
    await run(service)
    first = await everything(service.db)
    await run(service)
    assert await everything(service.db) == first
    assert all(first.values())

    await run(service, ago(5))
    assert (await everything(service.db))["explorer"] == first["explorer"]


async def test_running_a_day_again_drops_the_rollup_of_a_watcher_that_has_been_emptied(service):
    await run(service)
    await service.db.execute("delete from creators.watcher_profiles where watcher_id > 20")
    await run(service)
    assert (
        10 < await service.db.fetchval("select max(watcher_id) from creators.watcher_rollups") <= 20
    )


async def test_a_day_that_is_already_running_is_not_started_twice(service):
    assert await start_run(service.box, service.settings, DAY) == await start_run(
        service.box, service.settings, DAY
    )


async def test_a_failed_phase_shows_nothing_and_a_resume_repeats_only_what_did_not_succeed(service):
    await break_rollups(service.db, "watcher_id > 38")
    await run(service)
    assert (
        await read_all(service, "/api/scores")
        == await read_all(service, "/api/leaderboards", date=str(DAY))
        == []
    )

    await service.db.execute("alter table creators.watcher_rollups drop constraint broken")
    await resume_run(service.box, DAY)
    await service.drain()
    assert await read_all(service, "/api/scores")
    batches = (
        "select array_agg(state) from postbox.jobs where name = 'CalculateProfileMetricsBatch'"
    )
    assert await service.db.fetchval(batches) == ["succeeded"] * 3


@pytest.mark.parametrize(
    ("last_broken", "error", "stores_the_rest"), [(20, "all chunks", True), (30, "third", False)]
)
async def test_rollups_go_on_past_two_failed_chunks_and_abort_at_the_third(
    service, monkeypatch, last_broken, error, stores_the_rest
):
    monkeypatch.setattr(phases, "WATCHERS_PER_CHUNK", 10)
    await break_rollups(service.db, f"watcher_id <= {last_broken}")
    await rollups.store_counts(service.db, DAY, 1, 60)
    await service.box.dispatch(phases.BuildDailyRollupsBatch(day=DAY, first_id=1, last_id=40))
    await service.drain()
    assert error in await service.db.fetchval(
        "select error from postbox.jobs where state = 'failed'"
    )
    assert (
        await service.db.fetchval("select exists (table creators.watcher_rollups)")
        == stores_the_rest
    )


async def test_the_nightly_run_mails_a_newcomer_once_and_makes_it_a_priority_profile(
    start_service, db
):
    yesterday = await db.fetchval("select current_date - 1")
    rising = {yesterday + timedelta(days=n): (1000 + n * 10, 0, 0) for n in (-1, 0, 1)}
    await seeded.store(
        db, [Profile(1, "youtube", metrics=rising, links={1: ago(9)}), Profile(2, "youtube")]
    )
    await db.execute("update creators.owners set email = 'owner@example.org'")
    async with serve_mailbox() as mailbox:
        service = await start_service(
            mail={"host": "127.0.0.1", "port": mailbox.port, "security": "none"}
        )
        for days_later in (0, 0, 1):
            await service.travel(days_later * 86_400)
            await service.box.dispatch(RunPipeline())
            await service.drain()

    (message,) = mailbox.messages
    assert b"Subject: Profile 1 has entered a leaderboard" in message
    assert await db.fetchval("select array_agg(id) from creators.profiles where priority") == [1]


async def test_viewing_a_stale_snapshot_queues_one_rebuild(start_service, db):
    today = await db.fetchval("select current_date")
    await seeded.store(db, [Profile(1, "youtube", metrics={today: (70, 0, 0)}, links={1: ago(9)})])
    service = await start_service()

    async def view():
        snapshot = await (await service.client.get("/api/owners/1/snapshot")).json()
        await service.drain()
        return snapshot["days"]

    assert await view() == []
    assert (await view())[0]["followers"] == 70
    assert await db.fetchval("select count(*) from postbox.jobs") == 1
    await service.travel(901)
    await view()
    assert await db.fetchval("select count(*) from postbox.jobs") == 2


async def test_the_command_names_a_failure_and_draws_its_bar_only_on_a_terminal(
    start_service, profiles, database_url, db, tmp_path
):
    await start_service(work=True)
    await break_rollups(db, "watcher_id > 38")

    async def pipeline_run(*options, stderr=subprocess.STDOUT):
        command = [sys.executable, "-m", "postbox", "pipeline:run", "--date", str(DAY), *options]
        return await anyio.run_process(
            command,
            env={"DATABASE_URL": database_url, "TERM": "xterm"},
            cwd=tmp_path,
            stderr=stderr,
            check=False,
        )

    failed = await pipeline_run()
    assert failed.returncode == 1
    assert b"BuildDailyRollupsBatch" in failed.stdout and b"--resume" in failed.stdout
    assert b"%" not in failed.stdout and b"No process" not in failed.stdout
    await db.execute("alter table creators.watcher_rollups drop constraint broken")

    screen, terminal = os.openpty()
    shown = bytearray()
    with os.fdopen(screen, "rb", buffering=0) as reader, os.fdopen(terminal, "wb") as writer:
        os.set_blocking(screen, False)
        asyncio.get_running_loop().add_reader(screen, lambda: shown.extend(reader.read() or b""))
        assert (await pipeline_run("--resume", stderr=writer)).returncode == 0
        asyncio.get_running_loop().remove_reader(screen)
        shown.extend(reader.read() or b"")
    assert re.findall(rb"(\d+)%", shown)[-1] == b"100"
    assert await db.fetchval("select creators.finished_day(null)") == DAY


async def test_the_command_works_out_the_days_that_are_owed_or_asked_for(
    start_service, database_url, db, tmp_path
):
    await db.execute(
        "insert into creators.profiles (platform, external_id, first_seen_at)"
        " values ('youtube', 'UC1', now() - interval '3 days');"
        "insert into creators.profile_metrics (profile_id, day) values (1, current_date - 5)"
    )
    await start_service(work=True)

    async def pipeline_run(*options):
        command = [sys.executable, "-m", "postbox", "pipeline:run", *options]
        ran = await anyio.run_process(command, env={"DATABASE_URL": database_url}, cwd=tmp_path)
        finished = await db.fetchval("select count(finished_at) from creators.pipeline_runs")
        return ran.stdout.decode(), finished

    output, finished = await pipeline_run()
    assert "Also working out 2 earlier days" in output and finished == 3
    output, finished = await pipeline_run("--since", "1999-01-01")
    assert "Also working out 4 earlier days" in output and finished == 5
