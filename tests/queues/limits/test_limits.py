import asyncio
from collections import Counter
from datetime import UTC, datetime

import pytest

from postbox import DefinitionError, Hold, Job, Limit
from postbox.queues.definition.registry import Registry
from tests.queues.support import row, settled, states, travel_to


class Call(Job):
    tenant: int = 0
    limits = ("api",)
    tries = 1

    async def handle(self, ctx):
        ctx.deps.append(self.tenant)


class Free(Call):
    limits = ()


async def test_single_try_jobs_behind_a_rate_all_run_and_never_over_it(open_box):
    class Timed(Call):
        async def handle(self, ctx):
            ctx.deps.append((await ctx.now()).timestamp())

    box = await open_box(Timed, Free, deps=[], limits={"api": Limit(rate=15, per=60)})
    ids = await box.dispatch_many([Timed()] * 20)
    await box.drain()
    assert (await row(box, ids[-1]))["state"] == "ready"
    assert "limit api allows 15 in 60 s" in await box.jobs.why(ids[-1])
    while len(box.deps) < 20:
        await box.travel(3)
        await box.drain()
    assert await states(box) == {"succeeded": 20}
    assert min(later - first for first, later in zip(box.deps, box.deps[15:], strict=False)) > 60


async def test_a_job_that_one_limit_refuses_charges_no_other_and_blocks_nobody(open_box):
    class Both(Call):
        limits = ("api", "closed")

    box = await open_box(
        Both, Free, deps=[], limits={"api": Limit(daily=100), "closed": Limit(daily=0)}
    )
    blocked = await box.dispatch(Both(), priority=9)
    await box.dispatch(Free(tenant=7))
    await box.drain(concurrency=1)
    assert (box.deps, await box.limits.available("api")) == ([7], 100)
    assert "daily budget of closed is spent; it opens at" in await box.jobs.why(blocked)


async def test_concurrency_is_exact_across_workers(open_box, work):
    running, most = set(), []

    class Slow(Call):
        async def handle(self, ctx):
            running.add(ctx.id)
            most.append(len(running))
            await asyncio.sleep(0.01)
            running.remove(ctx.id)

    boxes = [await open_box(Slow, limits={"api": Limit(concurrency=3)}) for _ in range(3)]
    await boxes[0].dispatch_many([Slow()] * 60)
    for box in boxes:
        work(box)
    await settled(boxes[0])
    assert (len(most), max(most)) == (60, 3)


async def test_a_daily_budget_resets_at_its_zones_midnight_on_a_day_with_a_clock_change(open_box):
    box = await open_box(
        Call, deps=[], limits={"api": Limit(daily=2, timezone="America/Los_Angeles")}
    )
    await travel_to(box, datetime(2040, 3, 11, 8, 30, tzinfo=UTC))
    ids = await box.dispatch_many([Call()] * 5)
    await box.drain()
    assert "2040-03-12 07:00:00" in await box.jobs.why(ids[-1])
    await travel_to(box, datetime(2040, 3, 12, 6, 59, tzinfo=UTC))
    await box.drain()
    assert len(box.deps) == 2
    await box.travel(61)
    await box.drain()
    assert len(box.deps) == 4


async def test_shares_are_kept_for_their_use_until_late_in_the_day(open_box):
    class Spends(Free):
        async def handle(self, ctx):
            await ctx.spend("api", 10, share="imports")
            ctx.deps.append(0)

    box = await open_box(
        Spends, deps=[], limits={"api": Limit(daily=100, shares={"imports": 30, "pushes": 50})}
    )
    await travel_to(box, datetime(2040, 1, 1, 9, tzinfo=UTC))
    await box.dispatch_many([Spends()] * 12)
    await box.drain()
    assert (len(box.deps), await box.limits.available("api", share="pushes")) == (5, 50)
    waiting = await box.db.fetchrow("select * from postbox.jobs where state = 'ready'")
    assert (waiting["attempts"], "spent for imports" in waiting["wait_reason"]) == (0, True)
    await travel_to(box, datetime(2040, 1, 1, 23, 50, tzinfo=UTC))
    await box.drain()
    assert await states(box) == {"succeeded": 10, "ready": 2}


async def test_waiting_in_spend_does_not_count_toward_the_timeout(open_box):
    class Chatty(Free):
        timeout = 0.25

        async def handle(self, ctx):
            for _ in range(4):
                await ctx.spend("api")

    box = await open_box(Chatty, limits={"api": Limit(rate=1, per=0.15)})
    await box.dispatch(Chatty())
    await box.drain()
    assert await states(box) == {"succeeded": 1}


async def test_a_hold_stops_every_job_under_the_limit_until_it_is_lifted(open_box):
    class Throttled(Call):
        async def handle(self, ctx):
            if ctx.deps:
                raise ctx.deps.pop()

    box = await open_box(
        Throttled, deps=[Hold("api", "the key was refused", 600)], limits={"api": Limit()}
    )
    await box.dispatch_many([Throttled()] * 3)
    await box.drain(concurrency=1)
    reasons = await box.db.fetch(
        "select wait_reason from postbox.jobs where state = 'ready' and attempts = 0"
    )
    assert ["the key was refused" in reason for (reason,) in reasons] == [True] * 3
    await box.limits.lift("api")
    await box.drain()
    assert await states(box) == {"succeeded": 3}


async def test_repeated_failures_trip_a_breaker_that_closes_after_its_rest(open_box):
    class Broken(Call):
        limits = ("api",)

        async def handle(self, ctx):
            raise ConnectionError

    box = await open_box(Broken, limits={"api": Limit(failures=3, rest=100, concurrency=1)})
    ids = await box.dispatch_many([Broken()] * 10)
    await box.drain()
    assert await states(box) == {"failed": 3, "ready": 7}
    assert "tripped its breaker" in await box.jobs.why(ids[-1])
    await box.travel(101)
    await box.drain()
    assert await states(box) == {"failed": 6, "ready": 4}


async def test_one_tenant_cannot_starve_the_rest(open_box):
    class PerTenant(Call):
        limit_by = ("tenant",)

    box = await open_box(PerTenant, deps=[], limits={"api": Limit(rate=3, per=60, per_key=True)})
    early = await box.db.fetchval(
        """select postbox.dispatch('PerTenant', '{"tenant": 0}')"""
    )  # without a key as yet
    await box.dispatch_many(
        [PerTenant(tenant=0)] * 500 + [PerTenant(tenant=n) for n in range(1, 301)]
    )
    await box.drain()
    assert Counter(box.deps) == {0: 3} | dict.fromkeys(range(1, 301), 1)
    assert "limit api allows 3" in await box.jobs.why(early + 100)


async def test_jobs_with_one_key_never_overlap_and_keep_their_order(open_box, work):
    running, overlaps, order = set(), [], []

    class Exclusive(Job):
        book: int
        page: int
        without_overlapping = ("book",)

        async def handle(self, ctx):
            overlaps.append(self.book in running)
            running.add(self.book)
            order.append((self.book, self.page, len(running)))
            await asyncio.sleep(0.005)
            running.discard(self.book)

    boxes = [await open_box(Exclusive) for _ in range(2)]
    await boxes[0].dispatch_many(
        Exclusive(book=book, page=page) for page in range(10) for book in range(4)
    )
    for box in boxes:
        work(box)
    await settled(boxes[0])
    assert overlaps == [False] * 40
    assert [page for book, page, _ in order if book == 2] == list(range(10))
    assert max(at_once for _, _, at_once in order) > 1


async def test_a_default_never_replaces_a_configured_limit_and_an_operators_outlasts_both(open_box):
    async def start(**limits):
        box = await open_box()
        box.registry = Registry(**limits)
        await box.record()
        return box, (await box.limits.list())[0].rule["rate"]

    assert (await start(limits={"api": Limit(rate=5)}))[1] == 5
    box, rate = await start(default_limits={"api": Limit(rate=15)})
    assert rate == 5
    await box.limits.override("api", Limit(rate=1))
    assert (await start(limits={"api": Limit(rate=7)}))[1] == 1
    await box.limits.override("api", None)
    assert (await box.limits.list())[0].rule["rate"] == 7


async def test_an_unknown_limit_is_refused_at_start_up_by_name(open_box):
    box = await open_box(Call, limits={"apo": Limit(rate=1)})
    with pytest.raises(DefinitionError, match=r"Call: Unknown limit 'api'\. Did you mean 'apo'"):
        await box.work()


async def test_a_chunk_is_one_charge(open_box):
    class Many(Job):
        chunk = 10
        limits = ("api",)

        @classmethod
        async def handle_many(cls, jobs, ctx):
            pass

    box = await open_box(Many, limits={"api": Limit(daily=2)})
    await box.dispatch_many([Many()] * 25)
    await box.drain()
    assert await states(box) == {"succeeded": 20, "ready": 5}
