"""Several installations in one database. Here, none has the default name unless a test makes it."""

import asyncio
import re
from contextlib import AsyncExitStack

import asyncpg
import psycopg
import pytest

from postbox import BlockingPostbox, Job, Postbox, Schedule, batch
from postbox.config import build_settings
from postbox.database import DatabaseSetupError, Queries
from postbox.database.installations import renamed
from postbox.queues.worker.liveness.watchdog import Watchdog
from postbox.service.storage import migrate_database
from tests.guides.pages import DOCS

PACKAGE = DOCS.parent / "postbox"
TEXT = "postbox.live, 'postbox' and access.tokens"


@pytest.fixture
def schemas():
    return ()


class Whose(Job):
    text: str = ""

    unique = True

    async def handle(self, ctx):
        literal = await ctx.db.fetchval("select 'postbox.live'")
        return [ctx.deps, literal, self.text]


class Everything(Job):
    sequence_by = ()

    async def handle(self, ctx):
        await ctx.step("step", str)
        await ctx.run("run", batch(Whose()))
        answer = await ctx.receive("answer")
        ctx.on_success(Whose(text="after"))
        async with ctx.transaction(complete=True):
            await ctx.dispatch(Whose(text="inside"))
        return answer


@pytest.fixture
async def install(database_url):
    async with AsyncExitStack() as stack:

        async def install(schema, **options):
            options |= {"schema": schema, "deps": schema, "jobs": [Whose, Everything]}
            box = await stack.enter_async_context(Postbox.connect(database_url, **options))
            assert await box.migrate()
            return box

        yield install


async def test_jobs_keys_schedules_and_clocks_are_apart_and_users_text_is_kept(install):
    boxes = [
        await install(name, schedules={"Whose": Schedule(cron)})
        for name, cron in (("postbox", "1 1 1 1 *"), ("jobs", "2 2 2 2 *"))
    ]
    ids = [await box.dispatch(Whose(text=TEXT)) for box in boxes]
    await boxes[1].drain()
    assert (await boxes[0].jobs.get(ids[0])).state == "ready"
    await boxes[0].drain()
    await boxes[1].travel(3600)
    for box, job_id, cron in zip(boxes, ids, ("1 1 1 1 *", "2 2 2 2 *"), strict=True):
        assert await box.result(job_id) == [box.schema, "postbox.live", TEXT]
        assert await box.db.fetchval(f"select cron from {box.schema}.schedules") == cron
    assert await boxes[0].db.fetchval("select jobs.now() - postbox.now() > '59 minutes'")


async def test_the_engine_and_callers_connections_need_no_default_schema(install, database_url):
    box = await install("crm")
    own = await asyncpg.connect(database_url, statement_cache_size=0)
    job_id = await box.dispatch(Everything(), connection=own)
    await box.send(job_id, "answer", 42, connection=own)
    await box.schedules.put("daily", Whose(), cron="@daily", connection=own)
    assert await box.jobs.holder(Whose(), connection=own) is None
    await own.close()
    with BlockingPostbox(database_url, schema="crm") as jobs, psycopg.connect(database_url) as own:
        jobs.dispatch(Whose(text="blocking"), connection=own)
        assert jobs.schedules.delete("daily", connection=own)
    await box.drain()
    assert await box.result(job_id, timeout=0.5) == 42
    assert await box.db.fetchval("select count(*) from crm.history") == 5
    assert await box.migrate() == []


async def test_wake_ups_and_locks_are_apart(install, database_url):
    box = await install("crm")
    hints = asyncio.Queue()
    box.listener.subscribe(hints.put_nowait, ["default"])
    await hints.get()  # it is listening
    async with box.db.acquire() as other, other.transaction():
        await other.execute("select pg_advisory_xact_lock(hashtext('postbox.turns'))")
        await box.db.execute("""notify postbox, '["foreign"]'""")
        assert await box.db.fetchval("select pg_try_advisory_xact_lock(crm.turns_lock())")
    await box.dispatch(Whose())
    assert (await hints.get()).queue == "default"


async def test_the_watchdog_renews_a_lease_in_its_own_installation(install):
    box = await install("crm")
    renewed = []

    async def renew(job, ctx, proceed):
        process = ctx.claim.process
        watchdog = Watchdog(box.url, process, 15, worker=0)
        renewed.append(await asyncio.to_thread(watchdog._ask, "renew", process, 15, None))

    box.middleware = [renew]
    await box.dispatch(Whose())
    await box.drain()
    assert renewed == [True]


async def test_no_statement_or_function_names_a_default_schema(database_url, db):
    await migrate_database(database_url, build_settings({"database": {"schema": "crm"}}))
    names = await db.fetch("select nspname from pg_namespace where nspname !~ '^(pg_|inf|public)'")
    assert sorted(name for (name,) in names) == ["crm", "crm_access", "crm_creators"]
    bodies = "select prosrc from pg_proc where pronamespace::regnamespace::text ~ '^crm'"
    texts = [body for (body,) in await db.fetch(bodies)]
    for file in PACKAGE.rglob("*.sql"):
        queries = [text for text in vars(Queries(str(file))).values() if isinstance(text, str)]
        texts += [renamed(query, "crm") for query in queries]
    assert len(texts) > 300
    code = re.sub(r"--.*|current_setting\('\S+", "", "\n".join(texts))
    assert re.findall(r".*\b(?:postbox|access\.|creators\.).*", code) == []
    assert re.findall(r"advisory\w+\((?!_process|_id|crm\.|hash\w+\('crm).*", code) == []


def test_no_sql_in_python_names_a_schema():
    """It would not be renamed."""
    in_sql = re.compile(r"\b(?:select|from|into|update|join) (?:postbox|access|creators)\.\w+")
    lines = [line for file in PACKAGE.rglob("*.py") for line in file.read_text().splitlines()]
    assert [line for line in lines if in_sql.search(line) and " import " not in line] == []


def test_the_commands_follow_the_setting(project, database_url):
    project.environ |= {"DATABASE_URL": database_url, "POSTBOX_DATABASE__SCHEMA": "crm"}
    project.output("migrate")
    project.output("token:create", "--name", "shop", "--scope", "admin")
    project.output("queue:work", "--stop-when-empty")
    assert project.output("database:url").strip() == database_url
    with psycopg.connect(database_url) as connection:
        assert connection.execute("select name from crm_access.tokens").fetchall() == [("shop",)]


@pytest.mark.parametrize(
    "name", ["", "Crm", "a-b", "x" * 41, "public", "pg_x", "access", "crm_access", "order"]
)
async def test_a_name_that_cannot_work_is_refused(install, name):
    with pytest.raises(DatabaseSetupError, match=r"^schema (must|cannot)"):
        await install(name)
