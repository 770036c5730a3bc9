"""The engine on a server with habits: stricter isolation, timeouts, limits and read-only spells."""

import asyncio
import uuid

import asyncpg
import pytest

from postbox import Fail, Job, batch, chain
from postbox.queues.runtime import connections, handler_pool
from tests.conftest import administer
from tests.queues.jobs import Note
from tests.queues.support import reaches, row, set_default, settled, states, until


class Pays(Job):
    tries = 1

    async def handle(self, ctx):
        async with ctx.transaction(complete=True) as connection:
            await connection.execute("insert into paid values ($1)", ctx.id)
            return await connection.fetchval("show transaction_isolation")


@pytest.fixture
async def admin(open_box, postgres, database_url):
    """A superuser's client that goes past any pooler."""
    box = await open_box(url=postgres.url(name_of(database_url)), pool_size=1)
    await box.db.execute("create table paid (job bigint); grant all on paid to public")
    return box


def name_of(url):
    return url.partition("?")[0].rpartition("/")[2]


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
async def test_stricter_isolation_reaches_handlers_and_fails_no_job(admin, open_box, level):
    await set_default(admin, "default_transaction_isolation", level)
    box = await open_box(Pays)
    await box.dispatch(batch(*[Pays()] * 50))
    ids = await box.dispatch_many([Pays()] * 50)
    await box.drain()
    assert await states(box) == {"succeeded": 100}
    assert await box.db.fetchval("select count(*) from paid") == 100
    assert await box.result(ids[0]) == level


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("set local idle_in_transaction_session_timeout = 20", "IdleInTransaction"),
        ("do $$ begin raise configuration_limit_exceeded; end $$", "ConfigurationLimit"),
        ("set transaction read only; create table nothing ()", "ReadOnly"),
    ],
)
async def test_what_a_handler_brings_on_itself_spends_its_try(open_box, work, statement, error):
    class Careless(Job):
        tries = 1

        async def handle(self, ctx):
            ctx.deps.append(ctx.id)
            async with ctx.transaction() as connection:
                closed = asyncio.Event()
                connection.add_termination_listener(lambda _: closed.set())
                await connection.execute(statement)
                await closed.wait()

    box = await open_box(Careless, deps=[])
    job_id = await box.dispatch(Careless())
    work(box)
    assert error in (await reaches(box, job_id, "failed", patience=8))["error"]
    assert box.deps == [job_id]


async def test_a_job_that_alone_keeps_losing_its_connection_spends_a_try_in_the_end(
    open_box, caplog
):
    class HangsUp(Job):
        tries = 1

        async def handle(self, ctx):
            await ctx.db.execute("select pg_terminate_backend(pg_backend_pid())")

    box = await open_box(HangsUp)
    job_id = await box.dispatch(HangsUp())
    for _ in range(5):
        await box.drain()
        await box.travel(2)
    assert "interrupted 5 times in a row" in (await row(box, job_id))["error"]
    assert caplog.text.count("job put back") == 4


async def test_an_outcome_may_outlast_the_servers_statement_timeout(admin, open_box, work):
    class Declines(Job):
        async def handle(self, ctx):
            raise Fail("declined")

    await admin.db.execute("""
        create function dawdle() returns trigger language plpgsql
            as $$ begin perform pg_sleep(0.7); return new; end $$;
        create trigger slow before insert on postbox.stopped for each row execute function dawdle()
    """)
    await set_default(admin, "statement_timeout", "600ms")
    box = await open_box(Declines)
    job_id = await box.dispatch(Declines())
    work(box)
    await reaches(admin, job_id, "failed", patience=8)


async def test_connections_from_a_read_only_spell_are_not_kept(admin, open_box, work, request):
    if request.config.option.pooled:
        pytest.skip("a pooler keeps its own connections")
    box = await open_box(Pays)
    await set_default(admin, "default_transaction_read_only", "on")
    await box.db.execute("select")
    with pytest.raises(ConnectionError):
        await box.dispatch(Pays())
    await set_default(admin, "default_transaction_read_only", "off")
    job_id = await box.dispatch(Pays())
    work(box)
    assert (await reaches(admin, job_id, "succeeded", patience=8))["attempts"] == 1


@pytest.fixture
def limited_url(postgres, database_url):
    """For a role that may have only six connections."""
    role = f"limited_{uuid.uuid4().hex}"
    administer(postgres, f"create role {role} login connection limit 6 in role postbox")
    administer(postgres, f"grant pg_read_all_data, pg_write_all_data to {role}")
    return postgres.url(name_of(database_url)).replace("postbox@", f"{role}@")


async def test_jobs_end_at_the_servers_connection_limit(admin, open_box, work, limited_url):
    box = await open_box(Pays, url=limited_url)
    await admin.dispatch_many([Pays()] * 60)
    work(box)
    await settled(admin, patience=30)
    assert await states(admin) == {"succeeded": 60}


async def test_idle_connections_are_given_back(admin, open_box, monkeypatch):
    monkeypatch.setattr(connections, "GIVE_BACK_AFTER", 0.2)
    monkeypatch.setattr(handler_pool, "GIVE_BACK_AFTER", 0.2)
    box = await open_box(url=admin.url)
    in_use = asyncio.Barrier(8)
    pids = []

    async def hold(connection):
        pids.append(connection.get_server_pid())
        await in_use.wait()

    async def hold_a_handlers():
        async with box.db.acquire() as connection:
            await hold(connection)

    await asyncio.gather(
        *(each for _ in range(4) for each in (box._db.run(hold), hold_a_handlers()))
    )
    assert len(set(pids)) == 8
    one_is_left = "select count(*) = 1 from pg_stat_activity where pid = any($1)"
    await until(lambda: admin.db.fetchval(one_is_left, pids))


async def test_a_long_chain_is_cancelled_in_linear_work_after_the_queue_was_vacuumed_empty(
    admin, open_box
):
    await admin.db.execute("alter table postbox.live set (autovacuum_enabled = off)")
    await admin.dispatch_many([Note()] * 1000)
    await (await open_box(Note, deps=[])).drain()
    await admin.db.execute("vacuum (truncate false) postbox.live")
    flow = await admin.dispatch(chain(*[Note()] * 20_000))
    pages_read = """
        select sum(pg_stat_get_xact_blocks_fetched(oid)) from pg_class
        where oid = 'postbox.live'::regclass
            or oid in (select indexrelid from pg_index where indrelid = 'postbox.live'::regclass)
    """
    connection = await asyncpg.connect(admin.url)
    async with connection.transaction():
        await connection.execute("select postbox.cancel_flow($1)", flow)
        assert 20_000 < await connection.fetchval(pages_read) < 500_000
    await connection.close()
    assert await states(admin) == {"succeeded": 1000, "cancelled": 20_000}
