from contextlib import asynccontextmanager

import asyncpg
import psycopg
import pytest
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from postbox import DispatchError, Job, chain


class Note(Job):
    text: str

    async def handle(self, ctx):
        return await ctx.receive("answer")


@asynccontextmanager
async def connection_of(kind, url):
    if kind == "psycopg":
        async with await psycopg.AsyncConnection.connect(url) as connection:
            yield connection
        return
    driver, _, part = kind.partition(" ")
    connect = asyncpg.connect if driver == "asyncpg" else psycopg.AsyncConnection.connect
    engine = create_async_engine(f"postgresql+{driver}://", async_creator=lambda: connect(url))
    async with AsyncSession(engine) if part == "session" else engine.connect() as connection:
        yield connection
    await engine.dispose()


@pytest.mark.parametrize(
    "kind", ["psycopg", "psycopg session", "asyncpg session", "asyncpg connection"]
)
async def test_work_commits_or_rolls_back_with_the_callers_transaction(
    kind, open_box, database_url
):
    box = await open_box(Note)
    async with connection_of(kind, database_url) as connection:
        await box.dispatch(Note(text="undone"), connection=connection)
        await box.dispatch(chain(Note(text="undone")), connection=connection)
        await connection.rollback()
        job_id = await box.dispatch(Note(text="100% :kept"), connection=connection, tags=["a"])
        await box.send(job_id, "answer", 42, connection=connection)
        assert await box.db.fetchval("select count(*) from postbox.jobs") == 0
        await connection.commit()
    await box.drain()
    assert await box.db.fetchval("select count(*) from postbox.jobs") == 1
    job = await box.jobs.get(job_id)
    assert (job.args, job.result) == ({"text": "100% :kept"}, 42)


async def test_a_blocking_connection_is_refused_by_name(open_box, database_url):
    box = await open_box(Note)
    with (
        psycopg.connect(database_url) as connection,
        pytest.raises(DispatchError, match=r"not a Connection.*BlockingPostbox"),
    ):
        await box.dispatch(Note(text=""), connection=connection)
