"""Ways to make the engine misbehave, each with the objection that the checker must then raise.

They work from outside the engine, mostly as middleware, so they outlast changes to its SQL. One
that is named after a fault acts only on what that fault really brings about, such as a refused
connection, and so also shows that the fault happens.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from postbox import DatabaseAway, Limit
from postbox.database import connect
from postbox.queues.running import job_database
from tests.chaos import jobs
from tests.chaos.servers import eventually

OBJECTIONS = {
    "rate": r"5: more than \d+ calls",
    "concurrency": r"5: \d+ ran at once",
    "keys": r"5: two Keyed jobs",
    "callback": r"6: flow \d+ queued",
    "results": r"4: it has a wrong result: Large",
    "on_success": r"4: its effect committed 2 times: OnSuccess",
    "thread": r"1: two runs overlapped: ThreadOverrun",
    "child": r"1: two runs overlapped: ChildOverrun",
    "freeze": r"4: its effect committed 2 times: WritingProbe .* aimed at freeze",
    "failover": r"1: job \d+ was accepted and is gone",
    "lossy_failover": r"4: it has a wrong result: Probe .* aimed at lossy_failover",
    "read_only": r"2: it spent \d+ tries: WritingProbe .* aimed at read_only",
    "connections": r"2: it spent \d+ tries: WritingProbe .* aimed at connections",
    "timeouts": r"1: it is failed .*: Probe .* aimed at timeouts",
    "isolation": r"1: it is failed .*: Probe .* aimed at isolation",
    "clock": r"1: two runs overlapped: \w*Probe .* aimed at clock",
    "open_transaction": r"3: an open transaction held up",
}
_detached = set()


def limits(names):
    """The workers enforce looser limits than were promised."""
    loose = {
        "rate": ("rate", Limit(rate=100 * jobs.RATE, per=1)),
        "concurrency": ("at-once", Limit(concurrency=100)),
        "keys": ("Keyed:overlap", Limit(concurrency=100, per_key=True)),
    }
    return jobs.LIMITS | dict(loose[name] for name in names if name in loose)


def middleware(names):
    by_class = {
        "results": (jobs.Large, truncate_result),
        "on_success": (jobs.OnSuccess, commit_early),
        "thread": (jobs.ThreadOverrun, abandon),
        "child": (jobs.ChildOverrun, abandon),
    }
    by_fault = {
        "freeze": commit_without_claim,
        "lossy_failover": know_jobs_by_id,
        "read_only": blame_the_job,
        "connections": blame_the_job,
        "timeouts": run_slow_statement,
        "isolation": update_shared_row,
        "clock": abandon,  # as a worker that does not notice that it was taken for dead
    }
    if "connections" in names:
        job_database.POOL_PATIENCE = 0  # or the handler would just wait for a connection
    if "thread" in names:
        jobs.ThreadOverrun.LINGER = 30  # so that the next try surely starts meanwhile
    chosen = dict(by_class[name] for name in names if name in by_class)
    chosen |= {name: by_fault[name] for name in names if name in by_fault}

    async def sabotage(job, ctx, proceed):
        act = chosen.get(job.fault if isinstance(job, jobs.Probe) else type(job))
        return await act(job, ctx, proceed) if act else await proceed()

    return [sabotage] if chosen else []


# In a worker.


async def truncate_result(job, ctx, proceed):
    return (await proceed())[:-1]


async def commit_early(job, ctx, proceed):
    """What a failed try collected is committed all the same."""
    try:
        return await proceed()
    except ValueError:
        await ctx.db.execute(jobs.EFFECT, job.serial)
        raise


async def abandon(job, ctx, proceed):
    """An interrupted run is reported as over while it goes on."""
    return await asyncio.shield(_detach(proceed()))


async def commit_without_claim(job, ctx, proceed):
    """A run whose claim was lost commits its effect."""
    try:
        return await proceed()
    except BaseException:
        if isinstance(job, jobs.WritingProbe):
            await asyncio.shield(_detach(ctx.box.db.execute(jobs.EFFECT, job.serial)))
        raise


async def know_jobs_by_id(job, ctx, proceed):
    """A job gets the result of the first that had its id."""
    first = Path(os.environ[jobs.LOG_VARIABLE]).with_name(f"id-{ctx.id}")
    with suppress(FileExistsError):
        first.symlink_to(str(job.serial))
    await proceed()
    return int(first.readlink().name)


async def blame_the_job(job, ctx, proceed):
    try:
        return await proceed()
    except DatabaseAway as error:
        raise RuntimeError("an outage is taken for the job's own failure") from error


async def run_slow_statement(job, ctx, proceed):
    """As a statement of the engine's that inherits the server's timeouts."""
    result = await proceed()
    try:
        await ctx.db.execute("select pg_sleep(0.2)")
    except Exception as error:
        raise RuntimeError("the engine's statement failed") from error
    return result


async def update_shared_row(job, ctx, proceed):
    """As a statement of the engine's that inherits the server's isolation."""
    result = await proceed()
    update = "update counters set value = value + 1"
    other = await connect(ctx.box.url)
    try:
        async with ctx.box.db.acquire() as connection, connection.transaction():
            await connection.execute("select from counters")
            await other.execute(update)
            await connection.execute(update)
    finally:
        other.terminate()
    return result


def _detach(coroutine):
    task = asyncio.ensure_future(coroutine)
    _detached.add(task)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


# In the database, and amid a fault.


async def prepare(names, db):
    if "isolation" in names:
        await db.execute("create table counters as select 0 as value")
    if "callback" in names:
        await db.execute("""
            create function confuse() returns trigger language plpgsql as $$ begin
                new.args := replace(new.args, '"finally"', '"then"');
                return new;
            end $$;
            create trigger confuse before insert on postbox.live
            for each row when (new.name = 'Link') execute function confuse()
        """)


async def let_first_jobs_end(server):
    """No fault may excuse what the sabotage does to the producer's first jobs."""
    query = """
        select bool_and(state = 'succeeded') from postbox.jobs
        where id <= (select min(id) from postbox.jobs where name = 'Unique') and args ? 'serial'
    """
    await eventually(lambda: server.ask(query))


async def reap_by_the_clock(server, probes):
    """Takes the jobs that seem to have run for long, and waits until they run again."""
    await server.ask("""
        update postbox.live set process = null
        where name like '%Probe' and started_at < clock_timestamp() - interval '5 seconds'
    """)
    await eventually(lambda: probes.runs("started") > len(probes.jobs))


async def take_what_outcomes_need(connection):
    await connection.execute("lock table postbox.history in share mode")
