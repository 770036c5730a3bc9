"""PostgreSQL's own CPU time for a job: one connection runs the engine's statements in turn, with
no worker.
"""

import random
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.engine.support import fresh_box

JOBS = 100_000
ADD = "select postbox.enqueue_plain('Noop', 'default', 0, null, 0, null, $1)"
CLAIM = """
    select * from postbox.claim(
        1, 0, $1, '{default}', array[postbox.lane('default', 'Noop', false)], '{0}',
        array[$2::timestamptz], array[$3::bigint])"""
SUCCEED = "select postbox.succeed(1, $1, $2, $3)"


async def cpu_per_job(server, statement, size, at_once):
    lines = "\n".join(
        [f'{{"n":1,"text":"{random.Random(1).randbytes(size // 2).hex()}"}}'] * at_once
    )
    async with fresh_box(server) as box, box.db.acquire() as db:
        await db.execute(
            "insert into postbox.processes (id, host, expires_at) values (1, 'floor', 'infinity')"
        )
        backend = Path(f"/proc/{db.get_server_pid()}/schedstat")
        spent = dict.fromkeys([ADD, CLAIM, SUCCEED], 0)

        async def timed(query, *args):
            spent[query] -= int(backend.read_text().split()[0])
            row = await db.fetchrow(query, *args)
            spent[query] += int(backend.read_text().split()[0])
            return row

        position = datetime.fromtimestamp(0, UTC), 0
        for _ in range(JOBS // at_once):
            await timed(ADD, lines)
            claimed = await timed(CLAIM, at_once, *position)
            await timed(SUCCEED, [claimed["started_at"]], claimed["ids"][:1], claimed["ids"][-1:])
            position = claimed["last_at"], claimed["ids"][-1]
        return spent[statement] / JOBS / 1_000


FLOORS = {
    f"floor: µs to {verb}{label}": partial(
        cpu_per_job, statement=statement, size=size, at_once=at_once
    )
    for label, size, at_once in (("", 0, 2_000), (", 1 KB", 1_000, 500))
    for verb, statement in (("dispatch", ADD), ("claim", CLAIM), ("finish", SUCCEED))
}
