import lzma
import subprocess

import pytest

from postbox.config import build_settings
from postbox.database.migrations import Step
from postbox.service.running import open_service
from scripts.store_dump import DUMPS, Stored, sql
from tests.schemas import SCHEMA_FOLDERS

EDITED = (
    "was edited after the dump. Add a migration instead; if it is unreleased, "
    "run `python -m scripts.store_dump`."
)


@pytest.fixture
def schemas():
    return ()


def restore(dump, postgres, database_url):
    command = [
        postgres.programs() / "pg_restore",
        "--no-owner",
        "--single-transaction",
        "--dbname",
        database_url,
    ]
    subprocess.run(command, input=lzma.decompress(dump.read_bytes()), check=True)


async def row_counts(db):
    return {
        name: await db.fetchval(f"select count(*) from {name}")
        for (name,) in await db.fetch(sql.tables)
    }


def test_there_is_a_stored_dump():
    assert list(DUMPS.glob("*.dump.xz"))


@pytest.mark.parametrize("dump", sorted(DUMPS.glob("*.dump.xz")), ids=lambda path: path.name)
async def test_a_stored_dump_upgrades_keeps_its_rows_and_finishes_its_jobs(
    dump, postgres, database_url, db
):
    restore(dump, postgres, database_url)
    before = await row_counts(db)
    assert all(before.values())
    for schema, folder in SCHEMA_FOLDERS.items():
        for name, digest in await db.fetch(
            f"select name, digest from {schema}.migrations where name <> 'functions'"
        ):
            script = (folder / "migrations" / f"{name}.sql").read_text(encoding="utf-8")
            assert Step(name, script).digest == digest, f"{schema}/{name} {EDITED}"

    async with open_service(
        build_settings({"database": {"url": database_url}}), migrate=True, jobs=[Stored]
    ) as service:
        after = await row_counts(db)
        assert [name for name, count in before.items() if after.get(name, 0) < count] == []
        await service.box.travel(60)
        await service.box.drain(["stored"])
    states = dict(
        await db.fetch("select args ->> 'label', state from postbox.jobs where name = 'Stored'")
    )
    assert states == {"fails": "failed"} | dict.fromkeys(
        ("succeeds", "scheduled", "first", "then", "last"), "succeeded"
    )
