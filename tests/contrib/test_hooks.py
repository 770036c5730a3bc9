from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import anyio
import pytest

from postbox import DispatchError, Fail, Job, Release, batch, carry, chain, on_run_end

tenant = ContextVar("tenant", default=None)


@contextmanager
def as_tenant(name, run=None):
    token = tenant.set(name)
    yield
    tenant.reset(token)


@pytest.fixture
def endings():
    """Each is the job's name, its outcome, its error's type and the tenant."""
    heard = []

    def hear(ending):
        error = ending.error and type(ending.error).__name__
        heard.append((ending.run.name, ending.outcome, error, tenant.get()))

    with ExitStack() as hooks:
        hooks.callback(carry("tenant", lambda dispatch: tenant.get(), as_tenant))
        hooks.callback(on_run_end(hear))
        yield heard


class Whose(Job):
    async def handle(self, ctx):
        return tenant.get()


class InThread(Job):
    def handle(self, ctx):
        ctx.on_success(Whose())
        ctx.dispatch(Whose())
        return tenant.get()


class InChild(Job):
    process = True

    def handle(self, ctx):
        ctx.dispatch(Whose())


class Adds(Job):
    async def handle(self, ctx):
        await ctx.add(chain(Whose()))


class Fails(Job):
    async def handle(self, ctx):
        raise Fail("no")

    async def failed(self, ctx, error): ...


class Chunked(Job):
    fails: bool

    chunk = 2

    @classmethod
    async def handle_many(cls, jobs, ctx):
        return [Fail("no") if job.fails else None for job in jobs]


async def test_context_reaches_all_that_follows_from_a_dispatch_and_nothing_else(open_box, endings):
    box = await open_box(Whose, InThread, InChild, Adds, Fails)
    with as_tenant("ada"):
        in_thread = await box.dispatch(InThread())
        await box.dispatch(InChild())
        await box.dispatch(chain(batch(Adds(), then=Whose()), Fails(), catch=Whose()))
    await box.drain(concurrency=1)
    assert await box.result(in_thread) == "ada"
    names = ["Adds", "Fails", "Fails.failed", "InChild", "InThread", *["Whose"] * 6]
    assert sorted((name, whose) for name, _, _, whose in endings) == [(n, "ada") for n in names]

    with as_tenant("bo"):
        ids = [await box.dispatch(Whose())]
    ids += [await box.dispatch(Whose()), await box.db.fetchval("select postbox.dispatch('Whose')")]
    await box.drain(concurrency=1)
    assert [await box.result(each) for each in ids] == ["bo", None, None]


async def test_context_goes_with_the_arguments_that_are_kept(open_box, endings):
    class Unique(Whose):
        unique = True

    class Debounced(Whose):
        debounce = 1

    box = await open_box(Unique, Debounced)
    for name in ("first", "last"):
        with as_tenant(name):
            ids = await box.dispatch_many([Unique(), Debounced()])
    await box.travel(2)
    await box.drain()
    assert [await box.result(each) for each in ids] == ["first", "last"]


async def test_context_is_kept_for_a_retry_and_pruned_after_a_success(open_box, endings):
    box = await open_box(Whose, Fails)
    with as_tenant("ada"):
        _, failed = await box.dispatch_many([Whose(), Fails()])
    await box.drain()
    await box.db.execute("select postbox.prune()")
    assert await box.db.fetchval("select array_agg(id) from postbox.carried") == [failed]


async def test_every_way_to_end_is_heard_once(open_box, endings):
    class Slow(Job):
        timeout = 0.05

        async def handle(self, ctx):
            await anyio.sleep_forever()

    class Released(Job):
        async def handle(self, ctx):
            raise Release(60)

    class Unstorable(Job):
        async def handle(self, ctx):
            return object()

    class BadWrite(Job):
        async def handle(self, ctx):
            ctx.on_success("select 1 / 0")

    box = await open_box(Slow, Released, Unstorable, BadWrite, Chunked)
    await box.dispatch_many([Slow(), Released(), Unstorable(), BadWrite()])
    for name in ("ada", "bo"):
        with as_tenant(name):
            await box.dispatch(Chunked(fails=name == "bo"))
    await box.db.execute("""select postbox.dispatch('Chunked', '{"fails": 7}', delay => '5s')""")
    await box.drain()
    await box.travel(6)
    await box.drain()
    assert sorted(endings, key=str) == [
        ("BadWrite", "retrying", "DivisionByZeroError", None),
        ("Chunked", "failed", "Fail", "bo"),
        ("Chunked", "failed", "Misfit", None),
        ("Chunked", "succeeded", None, "ada"),
        ("Released", "waiting", None, None),
        ("Slow", "retrying", "TimeoutError", None),
        ("Unstorable", "failed", "Fail", None),
    ]


async def test_a_listener_that_raises_harms_no_job(open_box, caplog, request):
    request.addfinalizer(on_run_end(lambda ending: 1 / 0))
    box = await open_box(Whose)
    job_id = await box.dispatch(Whose())
    await box.drain()
    assert (await box.jobs.get(job_id)).state == "succeeded"
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("value", ["x" * 20_000, "\0", object()], ids=["long", "nul", "object"])
async def test_context_that_cannot_be_stored_is_refused(open_box, endings, value):
    box = await open_box()
    with as_tenant(value), pytest.raises(DispatchError, match="The context to carry"):
        await box.dispatch(Whose())
