import asyncio

import pytest

from postbox import DispatchError, Fail, Job, JobFailed, JobFilter, batch, chain
from tests.queues.support import settled, states, until


class Step(Job):
    """Fails while its name is in deps.broken."""

    name: str

    async def handle(self, ctx):
        ctx.deps.ran.append(self.name)
        if self.name in ctx.deps.broken:
            raise Fail("broken")
        return self.name


class World:
    def __init__(self):
        self.ran, self.broken = [], set()


a, b, c, d, then, catch, finally_ = (
    Step(name=name) for name in ("a", "b", "c", "d", "then", "catch", "finally")
)
callbacks = {"then": then, "catch": catch, "finally_": finally_}


@pytest.fixture
async def box(open_box):
    return await open_box(Step, deps=World())


async def run(box, flow, broken=""):
    box.deps.broken = set(broken)
    flow_id = await box.dispatch(flow)
    await box.drain(concurrency=1)
    return flow_id


async def id_of(box, name):
    return await box.db.fetchval("select id from postbox.jobs where args ->> 'name' = $1", name)


async def test_a_chain_waits_for_a_nested_batch_and_its_callbacks(box):
    flow_id = await box.dispatch(chain(a, batch(b, c, **callbacks), d))
    assert await states(box) == {"ready": 1, "waiting": 3}
    assert "ahead of it" in await box.jobs.why(await id_of(box, "d"))
    await box.drain(concurrency=1)
    assert box.deps.ran == ["a", "b", "c", "then", "finally", "d"]
    flow = await box.flows.get(flow_id)
    assert (flow.state, flow.progress, await box.result(flow_id)) == ("succeeded", 1, None)


async def test_a_failure_cancels_the_rest_and_a_retry_revives_it_without_repeating_callbacks(box):
    flow_id = await run(
        box, chain(batch(chain(a, b), **callbacks), c, catch=Step(name="outer")), broken="a"
    )
    assert sorted(box.deps.ran) == ["a", "catch", "finally", "outer"]
    assert (await states(box))["cancelled"] == 2
    with pytest.raises(JobFailed):
        await box.result(flow_id)
    box.deps.broken, box.deps.ran = set(), []
    await box.flows.retry(flow_id)
    await box.drain(concurrency=1)
    assert (box.deps.ran, (await box.flows.get(flow_id)).state) == (
        ["a", "b", "then", "c"],
        "succeeded",
    )


async def test_allow_failures_withholds_then_and_lets_the_chain_go_on_once(box):
    flow_id = await run(
        box, chain(batch(a, b, c, allow_failures=True, **callbacks), d), broken="ab"
    )
    assert (sorted(box.deps.ran[:4]), box.deps.ran[4:]) == (
        ["a", "b", "c", "catch"],
        ["finally", "d"],
    )
    box.deps.broken, box.deps.ran = set(), []
    await box.flows.retry(flow_id)
    await box.drain(concurrency=1)
    assert box.deps.ran == ["a", "b", "then"]


async def test_empty_flows_settle_and_their_chain_goes_on(box):
    await run(box, chain(batch(**callbacks), chain(), batch(batch(), chain()), a))
    assert box.deps.ran == ["then", "finally", "a"]
    assert (await box.flows.get(await box.dispatch(batch()))).state == "succeeded"


@pytest.mark.parametrize("route", ["cancel", "delete", "undecodable", "cancel flow"])
async def test_a_batch_settles_by_whichever_route_a_member_ends(box, route):
    flow_id = await box.dispatch(batch(a, b, then=then, finally_=finally_))
    member = JobFilter(ids=[await id_of(box, "b")])
    if route == "undecodable":
        await box.db.execute("update postbox.live set args = '{}' where id = $1", member.ids[0])
    elif route == "cancel flow":
        assert await box.flows.cancel(flow_id)
    else:
        await getattr(box.jobs, route)(member)
    await box.drain(concurrency=1)
    assert (box.deps.ran[-1], "then" in box.deps.ran) == ("finally", False)
    assert (await box.flows.get(flow_id)).finished_at


async def test_cancelling_a_later_link_lets_earlier_ones_run_and_a_retry_resumes(box):
    await box.dispatch(chain(a, b, c, d))
    await box.jobs.cancel(link := JobFilter(ids=[await id_of(box, "c")]))
    await box.drain()
    assert (box.deps.ran, (await states(box))["cancelled"]) == (["a", "b"], 2)
    await box.jobs.retry(link)
    await box.drain()
    assert box.deps.ran == ["a", "b", "c", "d"]


async def test_adding_from_a_member_postpones_the_end_and_from_a_callback_is_refused(open_box):
    class Adds(Job):
        tries = 1

        async def handle(self, ctx):
            await ctx.add(a, chain(b, c))

    box = await open_box(Step, Adds, deps=World())
    await run(box, chain(batch(Adds(), then=then, finally_=Adds()), d))
    assert box.deps.ran == ["a", "b", "c", "then", "d"]
    assert "cannot add" in await box.db.fetchval(
        "select error from postbox.jobs where state = 'failed'"
    )
    box.deps.ran = []
    await run(box, chain(Adds(), d))
    assert box.deps.ran == ["d", "a", "b", "c"]


async def test_later_steps_and_callbacks_read_earlier_results(open_box):
    class Reads(Job):
        async def handle(self, ctx):
            ctx.deps.ran.append(await ctx.results())

    box = await open_box(Step, Reads, deps=World())
    await run(box, chain(a, batch(b, chain(c, d), then=Reads()), Reads(), then))
    assert box.deps.ran[4:6] == [["a", "b", "c", "d"]] * 2


async def test_members_that_end_together_on_many_workers_queue_each_callback_once(open_box, work):
    world = World()
    boxes = [await open_box(Step, deps=world) for _ in range(3)]
    for box in boxes:
        work(box, concurrency=7)
    await asyncio.gather(*(boxes[0].dispatch(batch(*[a] * 50, **callbacks)) for _ in range(10)))
    await settled(boxes[0])
    assert [world.ran.count(name) for name in ("a", "then", "finally", "catch")] == [500, 10, 10, 0]


async def test_a_flow_that_cannot_be_stored_whole_is_not_stored(box):
    with pytest.raises(DispatchError, match="name"):
        await box.dispatch(chain(a, batch(b, then=Step(name=5))))
    with pytest.raises(DispatchError, match="1,000,000"):
        batch(*[a] * 1_000_001)
    assert await box.db.fetchval("select count(*) from postbox.flows") == 0
    assert await states(box) == {}


async def test_a_flows_queue_and_delay_apply_to_members_without_a_queue_of_their_own(open_box):
    class Own(Step):
        queue = "own"

    box = await open_box(Step, Own, deps=World())
    await box.dispatch(chain(batch(a, Own(name="b"), then=then), c), queue="given", delay=5)
    await box.drain(concurrency=1)
    assert box.deps.ran == []
    await box.travel(5)
    await box.drain(concurrency=1)
    queues = await box.db.fetch(
        "select args ->> 'name', queue from postbox.jobs where state = 'succeeded'"
    )
    assert dict(queues) == {"a": "given", "b": "own", "then": "given", "c": "given"}


async def test_no_member_starts_after_the_failure_that_cancels_it(box):
    for _ in range(5):
        await run(box, batch(a, b, c), broken="a")
    assert box.deps.ran == ["a"] * 5


async def test_a_nested_failure_reaches_outer_flows_at_once_and_an_early_retry_resumes_them(
    open_box, work
):
    go = asyncio.Event()

    class Slow(Job):
        async def handle(self, ctx):
            await go.wait()

    box = await open_box(Step, Slow, deps=World())
    box.deps.broken = {"a"}
    flow_id = await box.dispatch(
        batch(chain(batch(Slow(), chain(d, a)), c), chain(Slow(), b), catch=catch)
    )
    work(box)
    await until(lambda: "catch" in box.deps.ran)
    assert (await states(box))["cancelled"] == 2
    box.deps.broken = set()
    await box.flows.retry(flow_id)
    go.set()
    await box.result(flow_id, timeout=10)
    assert sorted(box.deps.ran) == ["a", "a", "b", "c", "catch", "d"]
