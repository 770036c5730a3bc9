"""The work that a claim does must not grow with what it leaves alone, whatever the planner's
statistics say.
"""

import json

import pytest

from postbox import Job


class Plain(Job):
    n: int = 0


CLAIM = """
    explain (analyze, buffers, format json) select * from postbox.claim(
        1, 0, 10, '{default}', array[postbox.lane('default', 'Plain', false)], '{0}',
        '{-infinity}', '{0}')
"""
FINISH = """
    explain (analyze, buffers, format json) select postbox.succeed(1, '{"%s"}', '{%s}', '{%s}')
"""


@pytest.mark.parametrize("others", ["due", "future", "finished"])
async def test_claiming_and_finishing_read_few_pages_beside_many_other_jobs(open_box, others):
    box = await open_box()
    async with box.db.acquire() as connection:

        async def pages():
            await box.dispatch_many([Plain()] * 10, connection=connection)
            (claim,) = json.loads(await connection.fetchval(CLAIM))
            count, *ids = await connection.fetchrow(
                "select count(*), min(started_at), min(id), max(id) from postbox.live"
                " where process = 1"
            )
            assert count == 10
            (finish,) = json.loads(await connection.fetchval(FINISH % tuple(ids)))
            return sum(
                plan["Plan"][f"Shared {kind} Blocks"]
                for plan in (claim, finish)
                for kind in ("Hit", "Read")
            )

        await connection.execute(
            "insert into postbox.processes (id, host, expires_at) values (1, '', 'infinity')"
        )
        await connection.execute("analyze postbox.live")
        alone = [await pages() for _ in range(10)][-1]
        await box.dispatch_many(
            [Plain()] * 50_000, delay=3600 if others == "future" else 0, connection=connection
        )
        if others == "finished":
            await connection.execute("update postbox.live set process = 2, started_at = 'epoch'")
            await connection.execute("select postbox.succeed(2, '{epoch}', '{1}', '{100000}')")
            await connection.execute("vacuum postbox.live")
        assert await pages() < 2 * alone + 50


async def test_counting_states_does_not_work_out_why_each_job_waits(open_box):
    box = await open_box()
    plan = await box.db.fetch(
        "explain verbose select state, count(*) from postbox.jobs group by state"
    )
    assert [any(word in line for (line,) in plan) for word in ("live", "obstacle")] == [True, False]
