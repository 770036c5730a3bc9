import pytest

from postbox import Postbox
from postbox.config import build_settings
from postbox.database import DatabaseSetupError
from postbox.monitoring.doctor.database import check_database
from tests.conftest import administer


async def test_a_database_in_use_cannot_travel_and_a_new_one_says_how_to_return(postgres, caplog):
    administer(postgres, "create database latest_orders")
    administer(postgres, "alter database latest_orders set postbox.disposable = off")
    async with Postbox.connect(postgres.url("latest_orders")) as box:
        await box.migrate()
        await box.travel(3600)
        assert "reset_clock()" in caplog.text
        await box.reset_clock()
        await box.db.execute("update postbox.migrations set applied_at = now() - interval '1 day'")
        with pytest.raises(DatabaseSetupError, match="clock of database latest_orders"):
            await box.travel(3600)
        assert await box.db.fetchval("select postbox.now() <= clock_timestamp()")
    administer(postgres, "alter database latest_orders rename to orders_test")
    async with Postbox.connect(postgres.url("orders_test")) as box:
        await box.travel(3600)
    administer(postgres, "drop database orders_test with (force)")


async def test_the_doctor_names_a_moved_clock_and_its_remedy_works(database_url):
    async def findings(url=database_url):
        settings = build_settings({"database": {"url": url}})
        return {finding.check: finding async for finding in check_database(settings)}

    async with Postbox.connect(database_url) as box:
        await box.travel(3600)
        clock = (await findings())["clock"]
        assert "1:00:00 ahead" in clock.detail
        await box.db.execute(clock.remedy.partition(": ")[2])
    assert not {"clock", "search path"} & (await findings()).keys()
    assert "search path" in await findings(f"{database_url}&search_path=postbox")
