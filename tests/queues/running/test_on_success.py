"""What a handler collects with `ctx.on_success`, and gives with `ctx.set_result`."""

import asyncio
from contextlib import suppress

import pytest

from postbox import DatabaseAway, DispatchError, Fail, Job, chain
from tests.queues.jobs import Note
from tests.queues.proxy import Proxy
from tests.queues.support import reaches, row, settled, states, until, waits_for_lock

INSERT = "insert into ledger (entry) values ($1)"


class Books(Job):
    entries: list[str]
    fails: bool = False
    tries = 1

    async def handle(self, ctx):
        for entry in self.entries:
            ctx.on_success(INSERT, entry)
        if self.fails:
            raise Fail("declined")


class BooksInThread(Books):
    def handle(self, ctx):
        for entry in self.entries:
            ctx.on_success(INSERT, entry)
        if self.fails:
            raise Fail("declined")


class BooksInChild(BooksInThread):
    process = True


class Runs(Job):
    statement: str
    times: int = 1
    tries = 1

    async def handle(self, ctx):
        for _ in range(self.times):
            ctx.on_success(self.statement)


class RunsBriefly(Runs):
    timeout = 0.2


class FollowsUp(Job):
    fails: bool = False
    tries = 1

    async def handle(self, ctx):
        ctx.on_success(chain(Note(text="first"), Note(text="second")))
        ctx.on_success(INSERT, "followed")
        if self.fails:
            raise Fail("declined")


JOBS = (Books, BooksInThread, BooksInChild, Runs, RunsBriefly, FollowsUp, Note)


@pytest.fixture
async def box(open_box):
    box = await open_box(*JOBS, deps=[])
    await box.db.execute("create table ledger (place serial, entry text check (entry <> 'bad'))")
    return box


async def ledger(box):
    return await box.db.fetchval("select array(select entry from ledger order by place)")


@pytest.mark.parametrize("cls", [Books, BooksInThread, BooksInChild])
async def test_statements_commit_once_with_a_success_and_never_with_a_failure(box, cls):
    await box.dispatch_many([cls(entries=["a", "b"]), cls(entries=["c"], fails=True)])
    await box.drain()
    assert await ledger(box) == ["a", "b"]
    assert await states(box) == {"succeeded": 1, "failed": 1}


async def test_each_jobs_statements_keep_their_order_in_a_shared_commit(box):
    lists = [[f"{job}:{n}" for n in range(job % 5 + 1)] for job in range(20)]
    await box.dispatch_many(Books(entries=entries) for entries in lists)
    await box.drain()
    booked = await ledger(box)
    assert len(booked) == sum(map(len, lists))
    for entries in lists:
        assert [entry for entry in booked if entry in entries] == entries
    assert await box.db.fetchval("select count(distinct xmin::text) from ledger") < len(lists)


async def test_each_run_collects_afresh(box, open_box):
    class SecondTime(Job):
        backoff = 0

        async def handle(self, ctx):
            ctx.on_success(INSERT, f"run {ctx.attempt}")
            if ctx.attempt == 1:
                raise ValueError

    worker = await open_box(SecondTime)
    await worker.dispatch(SecondTime())
    await worker.drain()
    assert await ledger(box) == ["run 2"]


async def test_a_statement_keeps_the_values_that_it_was_given(box, open_box):
    class ReusesList(Job):
        async def handle(self, ctx):
            page = []
            for entry in "ab":
                page.append(entry)
                ctx.on_success("insert into ledger (entry) select unnest($1::text[])", page)
                page.clear()

    worker = await open_box(ReusesList)
    await worker.dispatch(ReusesList())
    await worker.drain()
    assert await ledger(box) == ["a", "b"]


async def test_jobs_and_flows_are_queued_only_with_a_success(box):
    await box.dispatch_many([FollowsUp(), FollowsUp(fails=True)])
    await box.drain()
    assert box.deps == ["first", "second"]


async def test_a_bad_statement_fails_its_own_job_and_undoes_that_jobs_others(box):
    jobs = [Books(entries=[str(n)]) for n in range(19)]
    jobs.insert(7, Books(entries=["undone", "bad"]))
    ids = await box.dispatch_many(jobs)
    await box.drain()
    assert sorted(await ledger(box)) == sorted(map(str, range(19)))
    assert await states(box) == {"succeeded": 19, "failed": 1}
    assert "ledger_entry_check" in (await row(box, ids[7]))["error"]


@pytest.mark.parametrize(
    "statement",
    [
        "select pg_terminate_backend(pg_backend_pid())",
        # As from a foreign table whose server is down, and from taking too many locks.
        "do $$ begin raise sqlclient_unable_to_establish_sqlconnection; end $$",
        "do $$ begin raise out_of_memory; end $$",
    ],
)
async def test_a_statement_whose_error_looks_like_an_outage_fails_alone(box, work, statement):
    bad, good = await box.dispatch_many([Runs(statement=statement), Books(entries=["a"])])
    work(box)
    await reaches(box, bad, "failed")
    await reaches(box, good, "succeeded")
    assert await ledger(box) == ["a"]


async def test_a_statement_that_waits_for_a_lock_holds_up_no_other_job(box, work):
    async with box.db.acquire() as other, other.transaction():
        await other.execute("select pg_advisory_xact_lock(1)")
        held = await box.dispatch(Runs(statement="select pg_advisory_xact_lock(1)"))
        work(box)
        await waits_for_lock(box)
        await reaches(box, await box.dispatch(Runs(statement="select")), "succeeded")
        assert (await row(box, held))["state"] == "running"
    assert (await reaches(box, held, "succeeded"))["attempts"] == 1


@pytest.mark.parametrize(("seconds", "times"), [(60, 1), (0.3, 200)])
async def test_slow_statements_hold_up_no_other_job(box, work, seconds, times):
    slow = await box.dispatch(Runs(statement=f"select pg_sleep({seconds})", times=times))
    work(box)
    sleeping = "select count(*) from pg_stat_activity where datname = current_database()"
    await until(lambda: box.db.fetchval(sleeping + " and wait_event = 'PgSleep'"))
    await reaches(box, await box.dispatch(Books(entries=["a"])), "succeeded")
    assert (await row(box, slow))["state"] == "running"
    await until(lambda: cancel_sleeps_until_failed(box, slow))


async def cancel_sleeps_until_failed(box, job_id):
    await box.db.execute(
        "select pg_cancel_backend(pid) from pg_stat_activity"
        " where datname = current_database() and wait_event = 'PgSleep'"
    )
    return (await row(box, job_id))["state"] == "failed"


@pytest.mark.parametrize(
    ("statement", "times"),
    [
        ("select pg_sleep(60)", 1),
        ("select pg_sleep(0.1)", 600),
        ("select pg_advisory_xact_lock(1)", 1),
    ],
)
async def test_statements_that_outlast_the_jobs_timeout_fail_it(box, work, statement, times):
    async with box.db.acquire() as other, other.transaction():
        await other.execute("select pg_advisory_xact_lock(1)")
        job_id = await box.dispatch(RunsBriefly(statement=statement, times=times))
        work(box)
        error = (await reaches(box, job_id, "failed"))["error"]
    assert "timeout" in error


@pytest.mark.parametrize(
    "statement",
    ["commit", "/* quietly */ SET role none", "select set_config('app.tenant', '7', true)"],
)
async def test_a_statement_that_would_steer_the_shared_transaction_is_refused(box, statement):
    with pytest.raises(DispatchError, match=r"Use ctx\.transaction"):
        await box.dispatch_sync(Runs(statement=statement))


async def test_statements_are_not_repeated_when_the_answer_to_their_commit_is_lost(box, open_box):
    async with Proxy(box.url).running() as proxy:

        class LosesAnswer(Job):
            tries = 1

            async def handle(self, ctx):
                ctx.on_success(INSERT, "once")
                proxy.lose_reply_to = b"commit\0"

        worker = await open_box(LosesAnswer, url=proxy.url)
        job_id = await box.dispatch(LosesAnswer())
        await worker.drain()
        assert proxy.lose_reply_to is None
    assert (await row(box, job_id))["state"] == "succeeded"
    assert await ledger(box) == ["once"]


async def test_statements_are_not_repeated_when_a_handler_is_unsure_that_it_completed(
    box, open_box
):
    async with Proxy(box.url).running() as proxy:

        class Shrugs(Job):
            async def handle(self, ctx):
                ctx.on_success(INSERT, "once")
                proxy.lose_reply_to = b"postbox.fence"
                with suppress(DatabaseAway):
                    async with ctx.transaction(complete=True):
                        pass

        worker = await open_box(Shrugs, url=proxy.url)
        job_id = await box.dispatch(Shrugs())
        await worker.drain()
        assert proxy.lose_reply_to is None
    assert (await row(box, job_id))["state"] == "succeeded"
    assert await ledger(box) == ["once"]


@pytest.mark.parametrize("sync", [False, True])
async def test_what_was_collected_in_a_transaction_goes_when_that_rolls_back(box, open_box, sync):
    class TriesTwice(Job):
        async def handle(self, ctx):
            ctx.on_success(INSERT, "before")
            for fails in (True, False):
                with suppress(ValueError):
                    await self.book(ctx, fails)

        async def book(self, ctx, fails):
            async with ctx.transaction(complete=True):
                async with ctx.transaction():
                    ctx.on_success(INSERT, "booked")
                    ctx.on_success(Note(text="booked"))
                with suppress(ValueError):
                    async with ctx.transaction():
                        ctx.on_success(INSERT, "booked")
                        raise ValueError
                if fails:
                    raise ValueError

    worker = await open_box(TriesTwice, Note, deps=[], sync=sync)
    await worker.dispatch(TriesTwice())
    await worker.drain()
    assert await ledger(box) == ["before", "booked"]
    assert worker.deps == ["booked"]


async def test_a_threads_transaction_takes_its_statements_with_it_too(box, open_box):
    class RollsBack(Job):
        def handle(self, ctx):
            with suppress(ValueError), ctx.transaction():
                ctx.on_success(INSERT, "undone")
                raise ValueError
            ctx.on_success(INSERT, "kept")

    worker = await open_box(RollsBack)
    await worker.dispatch(RollsBack())
    await worker.drain()
    assert await ledger(box) == ["kept"]


async def test_a_run_that_has_lost_its_claim_writes_nothing(box, open_box):
    class Overtaken(Job):
        async def handle(self, ctx):
            ctx.on_success(INSERT, "late")
            await ctx.db.execute("select postbox.stop($1, 'cancelled', 'overtaken')", [ctx.id])

    worker = await open_box(Overtaken)
    await worker.dispatch(Overtaken())
    await worker.drain()
    assert await ledger(box) == []
    assert await states(box) == {"cancelled": 1}


async def test_a_completing_transaction_commits_what_was_collected_and_takes_no_more(box, open_box):
    class Completes(Job):
        async def handle(self, ctx):
            ctx.on_success(INSERT, "before")
            async with ctx.transaction(complete=True):
                ctx.on_success(INSERT, "inside")
            ctx.deps.append(await ledger(box))
            with pytest.raises(RuntimeError, match="too late"):
                ctx.on_success(INSERT, "after")
            return "checked"

    worker = await open_box(Completes, deps=[])
    job_id = await worker.dispatch(Completes())
    await worker.drain()
    assert await box.result(job_id, timeout=5) == "checked"
    assert worker.deps == [await ledger(box)] == [["before", "inside"]]


async def test_a_chunks_statements_commit_only_once_no_job_of_it_fails(box, open_box):
    class Chunked(Job):
        entry: str
        chunk = 10

        @classmethod
        async def handle_many(cls, jobs, ctx):
            for job in jobs:
                ctx.on_success(INSERT, job.entry)
            return [Fail("declined") if job.entry == "b" else None for job in jobs]

    worker = await open_box(Chunked)
    ids = await worker.dispatch_many(Chunked(entry=entry) for entry in "abc")
    await worker.drain()
    assert await ledger(box) == ["a", "c"]
    jobs = [await row(box, job_id) for job_id in ids]
    assert [job["state"] for job in jobs] == ["succeeded", "failed", "succeeded"]
    assert [job["attempts"] for job in jobs] == [1, 1, 1]


@pytest.mark.parametrize("cls", [Books, BooksInThread, BooksInChild])
async def test_a_job_that_runs_inline_commits_all_its_statements_or_none(box, cls):
    await box.dispatch_sync(cls(entries=["a"]))
    with pytest.raises(Fail):
        await box.dispatch_sync(cls(entries=["b"], fails=True))
    with pytest.raises(Exception, match="ledger_entry_check"):
        await box.dispatch_sync(cls(entries=["c", "bad"]))
    assert await ledger(box) == ["a"]


async def test_follow_ups_are_queued_by_dispatch_sync_and_run_in_the_sync_mode(box, open_box):
    inline = await open_box(*JOBS, deps=[], sync=True)
    with pytest.raises(Fail):
        await inline.dispatch(FollowsUp(fails=True))
    await inline.dispatch(FollowsUp())
    assert inline.deps == ["first", "second"]
    assert await states(box) == {}

    await box.dispatch_sync(FollowsUp())
    assert await states(box) == {"ready": 1, "waiting": 1}
    assert await ledger(box) == ["followed", "followed"]


async def test_what_a_job_returns_after_completing_reaches_its_caller_and_next_step(open_box, work):
    completed = asyncio.Event()
    may_return = asyncio.Event()

    class Charges(Job):
        async def handle(self, ctx):
            async with ctx.transaction(complete=True):
                pass
            completed.set()
            await may_return.wait()
            return "receipt"

    class Mails(Job):
        async def handle(self, ctx):
            ctx.deps.append(await ctx.results())

    box = await open_box(Charges, Mails, deps=[])
    await box.dispatch(chain(Charges(), Mails()))
    job_id = await box.db.fetchval("select id from postbox.jobs where name = 'Charges'")
    work(box)
    await completed.wait()
    with pytest.raises(TimeoutError):
        await box.result(job_id, timeout=0.1)
    may_return.set()
    assert await box.result(job_id, timeout=20) == "receipt"
    await settled(box)
    assert box.deps == [["receipt"]]


class SetsResult(Job):
    then: str

    async def handle(self, ctx):
        ctx.set_result({"early": True})
        if self.then == "returns":
            return "late"
        if self.then == "loses its process":
            async with ctx.transaction(complete=True):
                pass
            await ctx.db.execute("select postbox.put_back($1)", [ctx.id])
            return "too late"
        return None


@pytest.mark.parametrize(
    ("then", "result"),
    [("ends", {"early": True}), ("returns", "late"), ("loses its process", {"early": True})],
)
async def test_a_result_that_was_set_stands_unless_the_handler_returns_one(open_box, then, result):
    box = await open_box(SetsResult)
    job_id = await box.dispatch(SetsResult(then=then))
    await box.drain()
    assert await box.result(job_id, timeout=5) == result
