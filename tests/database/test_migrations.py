import asyncio

import asyncpg
import pytest

from postbox import Postbox
from postbox.database import (
    DatabaseSetupError,
    SchemaTooNew,
    connect,
    functions,
    migrate,
)


@pytest.fixture
def schemas():
    return ()


@pytest.fixture
def release(tmp_path, db):
    """Gives a function that migrates schema `shop` as a release with these migrations and this
    answer() would.
    """

    async def run(*migrations, answer=1, functions=None):
        folder = tmp_path / f"{len(migrations)}-{answer}"
        (folder / "migrations").mkdir(parents=True, exist_ok=True)
        (folder / "functions").mkdir(exist_ok=True)
        for number, script in enumerate(migrations, 1):
            (folder / "migrations" / f"{number:04}_step.sql").write_text(script)
        function = f"create or replace function shop.answer() returns int return {answer}"
        (folder / "functions" / "answer.sql").write_text(functions or function)
        async with db.acquire() as connection:
            return await migrate(connection, "shop", folder)

    return run


BOOKS = "create table shop.books (id int); insert into shop.books values (1)"


async def test_hosts_that_start_at_once_apply_each_migration_once(release, db):
    results = await asyncio.gather(*(release(BOOKS) for _ in range(8)))
    assert sorted(results) == [[]] * 7 + [["0001_step", "functions"]]
    assert await db.fetchval("select count(*) from shop.books") == 1


async def test_changed_functions_are_replaced(release, db):
    await release(BOOKS)
    assert await release(BOOKS, answer=2) == ["functions"]
    assert await db.fetchval("select shop.answer()") == 2


async def test_the_previous_release_leaves_a_newer_compatible_schema_alone(release, db):
    await release(BOOKS, "-- only the functions changed", answer=2)
    assert await release(BOOKS) == []
    assert await db.fetchval("select shop.answer()") == 2


async def test_a_breaking_migration_locks_the_previous_release_out(release):
    await release(BOOKS, "-- breaking\ndrop table shop.books")
    with pytest.raises(SchemaTooNew, match="0002_step"):
        await release(BOOKS)


async def test_a_failed_migration_changes_nothing(release, db):
    with pytest.raises(asyncpg.DivisionByZeroError):
        await release(BOOKS, "select 1 / 0")
    assert await db.fetchval("select to_regnamespace('shop')") is None


async def test_an_earlier_release_never_puts_its_functions_back(release, db, monkeypatch):
    await release(BOOKS, answer=2)
    monkeypatch.setattr(functions, "this_release", lambda: [0, 0, 9])
    assert await release(BOOKS) == []
    assert await db.fetchval("select shop.answer()") == 2


FIRST = """
create or replace function shop.answer(a int) returns int return a;
create or replace function shop.helper() returns int return 1;
create or replace view shop.gone as select shop.helper();
"""


@pytest.mark.parametrize(
    "signature",
    ["(a int, b int default 0) returns int", "(b int) returns int", "(b bigint) returns int"],
)
async def test_a_new_signature_leaves_no_overload_and_keeps_what_users_built(
    release, db, signature
):
    await release(BOOKS, functions=FIRST)
    await db.execute(
        """
        create function shop.mine() returns int return shop.answer(1);
        create view answers with (security_barrier) as select shop.answer(1);
        revoke all on function shop.answer from public;
        grant execute on function shop.answer to pg_monitor;
        """
    )
    grants = "select proacl::text from pg_proc where proname = 'answer'"
    before = await db.fetchval(grants)

    await release(
        BOOKS, "", functions=f"create or replace function shop.answer{signature} return 2"
    )

    names = await db.fetch("select proname from pg_proc where pronamespace = 'shop'::regnamespace")
    assert sorted(name for (name,) in names) == ["answer", "mine"]
    assert await db.fetchval("select to_regclass('shop.gone')") is None
    assert tuple(await db.fetchrow("select shop.mine(), answer from answers")) == (2, 2)
    assert await db.fetchval("select reloptions from pg_class where relname = 'answers'")
    assert await db.fetchval(grants) == before


@pytest.mark.parametrize(
    ("own", "named"),
    [
        ("view mine as select * from shop.gone", "view mine depends on"),
        ("view mine as select shop.helper()", r"shop.helper\(\) does not exist"),
    ],
)
async def test_a_users_object_is_never_dropped_with_what_it_uses(release, db, own, named):
    await release(BOOKS, functions=FIRST)
    await db.execute(f"create {own}")
    with pytest.raises(DatabaseSetupError, match=named):
        await release(BOOKS, "")
    assert await db.fetchval("select * from mine") == 1


async def test_a_migration_waits_for_its_lock_without_stalling_others(release, db, caplog):
    await release(BOOKS)
    async with db.acquire() as reader, reader.transaction():
        pid = await reader.fetchval("select pg_backend_pid() from shop.books")
        upgrade = asyncio.create_task(release(BOOKS, "alter table shop.books add title text"))
        while f"waits for process {pid} (postbox)" not in caplog.text:
            assert not upgrade.done()
            await db.execute("insert into shop.books values (2)", timeout=30)
    assert await upgrade == ["0002_step", "functions"]


async def test_a_migration_does_not_inherit_the_servers_habits(database_url, tmp_path):
    (tmp_path / "migrations").mkdir()
    (tmp_path / "migrations" / "0001_look.sql").write_text(
        """create table shop.seen as select name, setting from pg_settings
        where name in ('statement_timeout', 'lock_timeout', 'transaction_isolation')"""
    )
    connection = await connect(database_url)
    await connection.execute(
        "set statement_timeout = '9s'; set default_transaction_isolation = serializable"
    )
    await migrate(connection, "shop", tmp_path)
    assert dict(await connection.fetch("select * from shop.seen")) == {
        "statement_timeout": "0",
        "lock_timeout": "100",
        "transaction_isolation": "read committed",
    }
    assert await connection.fetchval("show statement_timeout") == "9s"
    await connection.close()


async def test_a_role_named_like_the_schema_keeps_its_tables_out_of_it(database_url, db):
    name = await db.fetchval("select current_database()")
    await db.execute(f'alter database {name} set search_path = "$user", public')  # the default
    async with Postbox.connect(database_url) as box:
        await box.migrate()
        await box.db.execute("create table orders ()")
    async with Postbox.connect(database_url) as box:
        await box.db.execute("create table jobs ()")
    tables = await db.fetch(
        "select tablename from pg_tables where schemaname = 'public' order by 1"
    )
    assert [table for (table,) in tables] == ["jobs", "orders"]
