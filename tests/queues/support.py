import asyncio
import inspect
import json
import subprocess
import sys
from pathlib import Path


async def until(condition, patience=20):
    async with asyncio.timeout(patience):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.01)


async def row(box, job_id):
    return await box.db.fetchrow("select * from postbox.jobs where id = $1", job_id)


async def reaches(box, job_id, state, patience=20):
    query = "select * from postbox.jobs where id = $1 and state = $2"
    return await until(lambda: box.db.fetchrow(query, job_id, state), patience)


async def states(box):
    return dict(await box.db.fetch("select state, count(*) from postbox.jobs group by 1"))


async def settled(box, patience=20):
    await until(lambda: box.db.fetchval("select not exists (select from postbox.live)"), patience)


async def waits_for_lock(box):
    """Returns once some session of this database does."""
    query = """
        select count(*) from pg_stat_activity
        where datname = current_database() and wait_event_type = 'Lock'
    """
    await until(lambda: box.db.fetchval(query))


async def set_default(box, setting, value):
    """For the connections that are opened from now on."""
    name = await box.db.fetchval("select current_database()")
    await box.db.execute(f"alter database {name} set {setting} = '{value}'")


async def travel_to(box, moment):
    await box.travel(moment - await box.db.fetchval("select postbox.now()"))


class Workers:
    def __init__(self):
        self.processes = []

    def start(self, url, module="tests.queues.process_jobs", **options):
        command = [
            sys.executable,
            "-m",
            module,
            url,
            json.dumps({"lease": 1, "poll": 0.1} | options),
        ]
        self.processes.append(subprocess.Popen(command, cwd=Path(__file__).parents[2]))
        return self.processes[-1]

    def kill_all(self):
        for process in self.processes:
            process.kill()
            process.wait()
