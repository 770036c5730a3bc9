import asyncio

import pytest

from postbox import Job, batch, chain
from postbox.config import build_settings
from postbox.database.connections import is_pooled
from postbox.service.running import open_service
from tests import pooler
from tests.conftest import administer


class Count(Job):
    number: int
    limits = ("counting",)

    async def handle(self, ctx):
        async with ctx.transaction(complete=True) as connection:
            await connection.execute("insert into counted values ($1)", self.number)


@pytest.fixture
def urls(postgres, create_database, pooled_url):
    """An empty database that an ordinary role owns: through PgBouncer, and directly."""
    name = create_database(())
    administer(postgres, f"alter database {name} owner to {pooler.ROLE}")
    yield pooled_url(name), pooler.as_role(postgres.url(name))
    administer(postgres, f"drop database {name} with (force)")


@pytest.mark.parametrize("listens", [True, False], ids=["with listen_url", "polling"])
async def test_an_ordinary_role_migrates_and_works_through_pgbouncer(urls, listens):
    database = {"url": urls[0], "listen_url": urls[1] if listens else ""}
    settings = build_settings({"database": database, "limits": {"counting": {"concurrency": 10}}})

    async def migrate():
        async with open_service(settings, migrate=True) as host:
            return bool(host.storage.applied)

    assert any(await asyncio.gather(migrate(), migrate()))
    async with (
        open_service(settings, jobs=[Count]) as service,
        service.box.db.acquire() as connection,
    ):
        assert await is_pooled(connection)
        assert await connection.fetchval("select current_setting('is_superuser')") == "off"
        await connection.execute("create table counted (number int)")
        working = asyncio.create_task(service.work())
        await service.box.dispatch(
            chain(batch(*(Count(number=n) for n in range(50))), Count(number=50))
        )
        async with asyncio.timeout(90):
            while not await connection.fetchval("select count(*) from counted where number = 50"):
                await asyncio.sleep(0.02)
        working.cancel()
        await asyncio.wait([working])
        assert await connection.fetchval(
            "select array_agg(number order by number) from counted"
        ) == list(range(51))
