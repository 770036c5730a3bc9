import asyncio

import pytest

from postbox import DefinitionError, DispatchError, Fail, Hold, Job, JobFilter, Limit, batch, chain
from tests.queues.jobs import Note
from tests.queues.support import reaches, row, settled, states, until

ISOLATIONS = ["read_committed", "repeatable_read", "serializable"]


class Post(Job):
    account: int = 1
    n: int
    failures: int = 0

    sequence_by = ("account",)
    tries = 2
    backoff = 30

    async def handle(self, ctx):
        if ctx.attempt <= self.failures:
            raise ValueError("not yet")
        ctx.deps.append(self.n)


class Adds(Job):
    async def handle(self, ctx):
        await ctx.add(Post(n=1))


def only(*ids):
    return JobFilter(ids=ids)


async def test_a_job_that_waits_for_its_next_try_holds_its_own_sequence_only(open_box):
    box = await open_box(Post, deps=[])
    ids = await box.dispatch_many([Post(n=n, failures=int(n == 1)) for n in range(4)])
    await box.dispatch(Post(n=4), priority=9, queue="other")
    await box.dispatch(Post(account=2, n=20))
    await box.drain()
    assert sorted(box.deps) == [0, 20]
    assert f"job {ids[1]}, which is ahead of it in its sequence" in await box.jobs.why(ids[3])

    await box.travel(40)
    await box.drain()
    assert box.deps[2:] == [1, 2, 3, 4]
    assert not await box.db.fetch("select from postbox.turns")


@pytest.mark.parametrize(
    ("action", "ran"), [("retry", [0, 1]), ("move", [0, 1]), ("cancel", [1]), ("delete", [1])]
)
async def test_a_failed_job_holds_its_sequence_until_an_operator_acts(open_box, action, ran):
    box = await open_box(Post, deps=[])
    first, second = await box.dispatch_many([Post(n=0, failures=9), Post(n=1)])
    for _ in range(2):
        await box.drain()
        await box.travel(40)
    assert f"job {first}, which has failed" in await box.jobs.why(second)

    if action in ("retry", "move"):
        await box.jobs.retry_with(first, {"n": 0, "account": 1 if action == "retry" else 2})
    else:
        assert await getattr(box.jobs, action)(only(first)) == [first]
    await box.drain()
    assert (sorted(box.deps) if action == "move" else box.deps) == ran


async def test_a_cancelled_job_that_is_retried_gets_its_place_back(open_box):
    box = await open_box(Post, deps=[])
    await box.record()
    ids = await box.dispatch_many(Post(n=n) for n in range(3))
    await box.jobs.cancel(only(ids[0]))
    assert (await row(box, ids[1]))["state"] == "ready"
    await box.jobs.retry(only(ids[0]))
    await box.drain()
    assert box.deps == [0, 1, 2]


async def test_an_edit_moves_a_job_to_the_sequence_of_its_new_arguments(open_box):
    box = await open_box(Post, deps=[])
    held = await box.dispatch(Post(account=2, n=0), delay=60)
    moved, _ = await box.dispatch_many([Post(n=1), Post(n=2)])
    await box.jobs.edit(moved, args={"account": 2, "n": 1})
    await box.drain()
    assert box.deps == [2]
    await box.jobs.run_now(only(held))
    await box.drain()
    assert box.deps == [2, 0, 1]


async def test_lifting_a_hold_does_not_start_a_job_that_an_edit_has_put_behind_another(open_box):
    class Holds(Post):
        async def handle(self, ctx):
            ctx.deps.append(self.n)
            raise Hold("api", "resting", 60)

    box = await open_box(Holds, deps=[], limits={"api": Limit()})
    await box.dispatch(Holds(account=2, n=1), delay=60)
    moved = await box.dispatch(Holds(n=0))
    await box.drain()
    await box.jobs.edit(moved, args={"account": 2, "n": 0})
    await box.limits.lift("api")
    await box.drain()
    assert box.deps == [0]


async def test_a_delay_still_counts_once_the_turn_has_come(open_box):
    box = await open_box(Post, deps=[])
    await box.dispatch(Post(n=0))
    hurried = await box.dispatch(Post(n=1), delay=60)
    delayed = await box.dispatch(Post(n=2), delay=60)
    assert await box.jobs.run_now(only(hurried)) == [hurried]
    await box.drain()
    assert box.deps == [0, 1]
    assert (await row(box, delayed))["state"] == "scheduled"


@pytest.mark.parametrize("isolation", ISOLATIONS)
async def test_an_open_transaction_holds_up_nothing_and_its_job_is_not_forgotten(
    open_box, work, isolation
):
    box = await open_box(Post, deps=[])
    first = await box.dispatch(Post(n=0))
    async with box.db.acquire() as connection, connection.transaction(isolation=isolation):
        await box.dispatch(Post(n=2), connection=connection)
        second = await box.dispatch(Post(n=1))
        work(box, poll=0.1)
        await reaches(box, first, "succeeded")
        await reaches(box, second, "succeeded")
        await box.dispatch(Post(n=3), connection=connection)  # its snapshot still shows the first
    await settled(box)
    assert box.deps == [0, 1, 2, 3]


async def test_jobs_from_sql_are_in_order_even_before_a_worker_has_recorded_the_class(open_box):
    box = await open_box(Post, deps=[])
    dispatch = "select postbox.dispatch('Post', jsonb_build_object('n', $1::int), priority => $1)"
    for n in range(6):
        if n == 3:
            await box.record()
        await box.db.execute(dispatch.replace("'n'", "'account', 1, 'n'"), n)
    await box.db.execute(dispatch, 6)
    await box.drain()
    assert box.deps == list(range(7))


async def test_a_renamed_class_keeps_its_sequences(open_box):
    class Entry(Post):
        former_names = ("Post",)

    await (await open_box()).dispatch(Post(n=0), delay=60)
    box = await open_box(Entry, deps=[])
    await box.dispatch(Entry(n=1))
    await box.record()
    await box.drain()
    assert box.deps == []
    await box.travel(60)
    await box.drain()
    assert box.deps == [0, 1]


async def test_a_member_of_a_flow_has_its_place_from_the_dispatch(open_box):
    box = await open_box(Post, Note, deps=[])
    await box.dispatch(chain(Note(text="first"), Post(n=0), Post(n=1)), delay=60)
    await box.dispatch(Post(n=2))
    await box.drain()
    assert box.deps == []
    await box.travel(60)
    await box.drain()
    assert box.deps == ["first", 0, 1, 2]


async def test_a_member_that_its_flow_starts_still_waits_for_its_sequence(open_box):
    box = await open_box(Post, Note, deps=[])
    await box.dispatch(Post(n=0), delay=60)
    await box.dispatch(chain(Note(text="first"), Post(n=1)))
    await box.drain()
    await box.travel(60)
    await box.drain()
    assert box.deps == ["first", 0, 1]


async def test_added_members_and_callbacks_do_not_wait_for_later_steps_of_their_flow(open_box):
    box = await open_box(Post, Adds, deps=[])
    await box.dispatch(chain(Post(n=0), batch(Adds(), then=Post(n=2)), Post(n=3)))
    await box.dispatch(Post(n=4))
    await box.drain()
    assert box.deps == [0, 1, 2, 3, 4]


async def test_a_failed_flow_lets_go_of_the_places_of_its_cancelled_members(open_box):
    class Breaks(Job):
        async def handle(self, ctx):
            if not ctx.deps:
                raise Fail("broken")

    box = await open_box(Post, Breaks, deps=[])
    flow = await box.dispatch(chain(Breaks(), Post(n=0)))
    await box.dispatch(Post(n=1))
    await box.drain()
    await box.flows.retry(flow)
    await box.drain()
    assert box.deps == [1, 0]


async def test_sequences_work_with_unique_keys_and_keyed_limits(open_box):
    class Careful(Post):
        unique = True
        limits = ("api",)
        limit_by = ("n",)

    box = await open_box(Careful, deps=[], limits={"api": Limit(concurrency=1, per_key=True)})
    ids = await box.dispatch_many(Careful(n=n) for n in (2, 1, 2, 0))
    await box.drain()
    assert ids[0] == ids[2]
    assert box.deps == [2, 1, 0]


async def test_a_job_that_is_put_back_keeps_its_turn(open_box, work):
    class Slow(Post):
        async def handle(self, ctx):
            ctx.deps.append(self.n)
            if len(ctx.deps) == 1:
                await asyncio.Event().wait()

    box = await open_box(Slow, deps=[])
    await box.dispatch_many(Slow(n=n) for n in range(2))
    worker = work(box)
    await until(lambda: box.deps)
    worker.cancel()
    await asyncio.wait([worker])
    await box.drain()
    assert box.deps == [0, 0, 1]


class Approve(Post):
    async def handle(self, ctx):
        if self.n == 0:
            await ctx.receive("approval")
        ctx.deps.append(self.n)


async def test_a_suspended_job_holds_its_sequence(open_box):
    box = await open_box(Approve, deps=[])
    first, second = await box.dispatch_many(Approve(n=n) for n in range(2))
    await box.drain()
    await box.send(second, "approval")
    await box.drain()
    assert box.deps == []
    await box.send(first, "approval")
    await box.drain()
    assert box.deps == [0, 1]


async def test_a_message_does_not_start_a_job_that_an_edit_has_put_behind_another(open_box):
    box = await open_box(Approve, deps=[])
    await box.dispatch(Approve(account=2, n=1), delay=60)
    moved = await box.dispatch(Approve(n=0))
    await box.drain()
    await box.jobs.edit(moved, args={"account": 2, "n": 0})
    await box.send(moved, "approval")
    await box.drain()
    await box.travel(60)
    await box.drain()
    assert box.deps == [1, 0]


@pytest.mark.parametrize("way", ["itself", "callback", "child", "later member", "other sequence"])
async def test_a_run_into_ones_own_sequence_is_refused(open_box, way):
    async def run(ctx, work):
        try:
            await ctx.run("inner", work)
        except DispatchError as error:
            ctx.deps.append(str(error))

    class Child(Job):
        async def handle(self, ctx):
            await run(ctx, Parent(n=1))

    class Parent(Post):
        async def handle(self, ctx):
            inner = {
                "itself": Parent(n=1),
                "callback": batch(then=Parent(n=1)),
                "child": Child(),
                "other sequence": Parent(account=2, n=1),
            }
            if self.n == 0:
                await run(ctx, inner[way])

    box = await open_box(Parent, Child, deps=[])
    await box.dispatch(chain(Child(), Parent(n=2)) if way == "later member" else Parent(n=0))
    await box.drain()
    assert ["own sequence" in error for error in box.deps] == [True] * (way != "other sequence")
    assert (await states(box)).keys() == {"succeeded"}


@pytest.mark.parametrize("way", ["job", "callback", "other sequence"])
async def test_adding_to_the_sequence_of_a_waiting_caller_is_refused(open_box, way):
    class Child(Job):
        async def handle(self, ctx):
            added = {
                "job": Parent(n=1),
                "callback": batch(then=Parent(n=1)),
                "other sequence": Parent(account=2, n=1),
            }
            try:
                await ctx.add(added[way])
            except DispatchError as error:
                ctx.deps.append(str(error))

    class Parent(Post):
        async def handle(self, ctx):
            if self.n == 0:
                await ctx.run("inner", batch(Child()))

    box = await open_box(Parent, Child, deps=[])
    await box.dispatch(Parent(n=0))
    await box.drain()
    assert (await states(box)).keys() == {"succeeded"}
    assert ["own sequence" in error for error in box.deps] == [True] * (way != "other sequence")


async def test_a_job_may_add_to_its_own_sequence_since_it_does_not_wait(open_box):
    class Grows(Post):
        async def handle(self, ctx):
            if self.n == 0:
                await ctx.add(Grows(n=1))
            ctx.deps.append(self.n)

    box = await open_box(Grows, deps=[])
    await box.dispatch(batch(Grows(n=0)))
    await box.dispatch(Grows(n=2))
    await box.drain()
    assert box.deps == [0, 1, 2]


async def test_remote_jobs_are_leased_in_order(open_box):
    class Scrape(Job):
        n: int

        remote = True
        sequence_by = ()

    box = await open_box(Scrape)
    await box.dispatch_many([Scrape(n=n) for n in range(2)], connection=box.db)
    for n in range(2):
        (lease,) = await box.remote.lease([Scrape], holder="test", limit=2)
        assert lease.job == Scrape(n=n)
        async with box.remote.complete(lease.id, lease.token, holder="test"):
            pass


async def test_arguments_and_methods_may_be_named_like_the_settings(open_box):
    class Old(Job):
        debounce: int
        sequence_by: str = "name"

        def debounce_max(self):
            return self.debounce, self.sequence_by

        async def handle(self, ctx):
            ctx.deps.append(self.debounce_max())

    box = await open_box(Old, deps=[])
    await box.dispatch_many([Old(debounce=5)] * 2)
    await box.drain()
    assert box.deps == [(5, "name")] * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sequence_by": ("acount",)}, "Did you mean 'account'"),
        ({"debounce": "soon"}, "must be seconds"),
        ({"debounce_max": 5}, "needs debounce"),
        ({"debounce": 5}, "must be the same"),
        ({"debounce": 5, "unique": True}, "both unique"),
        ({"debounce": 5, "debounce_max": 1}, "at least its debounce"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(DefinitionError, match=message):
        type(Post)("Bad", (Post,), settings)
