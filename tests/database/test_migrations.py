import asyncio

import asyncpg
import pytest

from postbox.database import SchemaTooNew, migrate


@pytest.fixture
def schemas():
    return ()


@pytest.fixture
def release(tmp_path, db):
    """Gives a function that migrates schema `shop` as a release with these migrations and this answer() would."""

    async def run(*migrations, answer=1):
        folder = tmp_path / f"{len(migrations)}-{answer}"
        (folder / "migrations").mkdir(parents=True, exist_ok=True)
        (folder / "functions").mkdir(exist_ok=True)
        for number, script in enumerate(migrations, 1):
            (folder / "migrations" / f"{number:04}_step.sql").write_text(script)
        function = f"create or replace function shop.answer() returns int return {answer}"
        (folder / "functions" / "answer.sql").write_text(function)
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
