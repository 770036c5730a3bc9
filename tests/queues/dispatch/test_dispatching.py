import asyncio
from datetime import datetime
from typing import Any, ClassVar

import asyncpg
import pytest

from postbox import (
    DatabaseAway,
    DefinitionError,
    DispatchError,
    Fail,
    Job,
    JobFilter,
    Postbox,
    batch,
    chain,
)
from tests.queues.support import reaches, row, states, until


class Plain(Job):
    n: int = 0
    anything: Any = None

    async def handle(self, ctx):
        return self.n


class Unique(Job):
    book: int
    note: str = ""
    queue = "books"
    unique = True
    unique_by = ("book",)
    tries = 1

    async def handle(self, ctx):
        if self.note == "fail":
            raise Fail("asked to")


def nested(depth):
    return [nested(depth - 1)] if depth else 0


async def test_bulk_ids_come_back_in_order_for_any_mix(open_box):
    box = await open_box(Plain, Unique)
    ids = await box.dispatch_many(
        [Plain(n=1), chain(Plain(n=2)), Unique(book=3), Unique(book=3), Plain(n=4)]
    )
    assert [(await box.jobs.get(ids[n])).args.get("n") for n in (0, 2, 4)] == [1, None, 4]
    assert (ids[2], (await box.flows.get(ids[1])).kind) == (ids[3], "chain")
    assert await box.dispatch_many([]) == []


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Plain(n="1"), r"\$\.n"),
        (Plain(anything="a\0b"), "anything holds a NUL"),
        (Plain(anything={"\ud800": 1}), "anything holds a NUL or half a surrogate"),
        (Plain(anything=[float("nan")]), "anything holds nan"),
        (Plain(anything=object()), "anything holds a object"),
        (Plain(anything="x" * 2**20), "1 MiB"),
        (Plain(anything=nested(64)), "64 levels"),
        (Plain, "call the class"),
        (Unique(book=1, note=b"hello"), "note holds a bytes that would come back as str"),
        (Plain(anything=[{1: 2}]), "anything holds a int that would come back as str"),
    ],
    ids=range(10),
)
async def test_bad_arguments_are_refused_by_name_and_nothing_is_stored(open_box, job, message):
    box = await open_box(Plain)
    for work in ([Plain(), job], [chain(Plain(), batch(job))]):
        with pytest.raises(DispatchError, match=message):
            await box.dispatch_many(work)
    assert await states(box) == {}


async def test_arguments_just_inside_the_limits_come_back_whole(open_box):
    box = await open_box(Plain)
    for value in (nested(63), "x" * (2**20 - 30), "\\u0000", 10**30):
        assert (await box.jobs.get(await box.dispatch(Plain(anything=value)))).args[
            "anything"
        ] == value


@pytest.mark.parametrize(
    "options",
    [
        {"delay": -1},
        {"delay": "5"},
        {"at": datetime.max},  # noqa: DTZ901
        {"queue": "q" * 201},
        {"priority": 2**40},
    ],
)
async def test_bad_options_are_refused_by_name(options):
    async with Postbox.connect("postgresql://127.0.0.1:1/none") as box:
        with pytest.raises(DispatchError, match=next(iter(options))):
            await box.dispatch(Plain(), **options)


@pytest.mark.parametrize(
    ("namespace", "message"),
    [
        ({"__annotations__": {"tries": int}}, "Bad.tries is annotated"),
        ({"timeout": "soon"}, "Bad.timeout"),
        ({"backoff": (1, -1)}, "Bad.backoff"),
        ({"unique": True, "unique_by": ("m",)}, "Unknown argument 'm'"),
        ({"schedule": "61 * * * *"}, "Bad cron line"),
        ({"chunk": 5}, "handle_many"),
        ({"timout": 5}, "Bad.timout is not a setting. Did you mean timeout?"),
        ({"max_retries": 5}, "Did you mean tries?"),
        ({"handle": lambda self: None}, r"Bad.handle must take \(self, ctx\)"),
        ({"failed": lambda self, error: None}, r"Bad.failed must take \(self, ctx, error\)"),
    ],
)
def test_bad_settings_are_refused_when_the_class_is_defined(namespace, message):
    with pytest.raises(DefinitionError, match=message):
        type(Job)("Bad", (Plain,), namespace)


def test_constants_and_arguments_may_be_named_nearly_like_settings():
    class Own(Plain):
        retries: int = 1
        limit: ClassVar[int] = 2
        TIMEOUT = 3
        page_size = 4

    class Smaller(Own):
        limit = 1

    assert (Smaller().retries, Smaller.limit, Smaller.tries) == (1, 1, Plain.tries)


@pytest.mark.parametrize("count", [1, 2])
async def test_a_dispatch_says_when_the_database_is_away(count):
    async with Postbox.connect("postgresql://127.0.0.1:1/none") as box:
        with pytest.raises(DatabaseAway):
            await box.dispatch_many([Plain()] * count)


async def test_a_closed_box_opens_no_connection_again(database_url):
    async with Postbox.connect(database_url) as box:
        await box.dispatch(Plain())
    with pytest.raises(DatabaseAway, match="closed"):
        await box.dispatch(Plain())


async def test_a_dispatch_commits_or_rolls_back_with_the_callers_transaction(open_box):
    box = await open_box(Unique)
    async with box.db.acquire() as connection:
        with pytest.raises(ZeroDivisionError):
            async with connection.transaction():
                await box.dispatch(Unique(book=1), connection=connection)
                raise ZeroDivisionError
        assert await states(box) == {}
        async with connection.transaction():
            await box.dispatch(Unique(book=1), connection=connection)
    assert await states(box) == {"ready": 1}


async def test_a_job_that_commits_late_is_not_passed_over(open_box, work):
    box = await open_box(Plain)
    async with box.db.acquire() as connection, connection.transaction():
        late = await box.dispatch(Plain(), connection=connection)
        await box.travel(60)
        work(box, poll=0.05)
        await box.result(await box.dispatch(Plain()), timeout=10)
    await reaches(box, late, "succeeded")


async def test_sql_dispatch_applies_what_workers_recorded(open_box):
    box = await open_box(Unique)
    await box.record()
    first = await box.db.fetchval("""select postbox.dispatch('Unique', '{"book": 1}')""")
    assert await box.dispatch(Unique(book=1, note="other")) == first
    job = await box.jobs.get(first)
    assert (job.queue, job.args) == ("books", {"book": 1, "note": ""})
    for args in (
        "'[]'",
        "jsonb_build_object('a', repeat('x', 2000000))",
        f"'{{\"a\": {nested(64)}}}'",
    ):
        with pytest.raises(asyncpg.PostgresError, match="job arguments"):
            await box.db.execute(f"select postbox.dispatch('Unique', {args})")


async def test_sql_queues_many_jobs_in_order_or_none(open_box):
    box = await open_box(Plain, Unique)
    await box.record()
    query = "select postbox.dispatch_many($1, $2::text[]::jsonb[])"
    with pytest.raises(asyncpg.PostgresError, match="must be a JSON object"):
        await box.db.fetchval(query, "Plain", ['{"n": 1}', None])
    assert (await box.db.fetchval(query, "Plain", None), await states(box)) == ([], {})

    ids = await box.db.fetchval(query, "Plain", ['{"n": 1, "anything": "a\\nb"}', '{"n": 2}'])
    first, second, repeat = await box.db.fetchval(
        query, "Unique", ['{"book": 1}', '{"book": 2}', '{"book": 1}']
    )
    await box.drain()
    assert [await box.result(job_id) for job_id in ids] == [1, 2]
    assert first == repeat != second


@pytest.mark.parametrize(
    "arguments", ["null", "''", "repeat('n', 201)", "'Plain', queue => ''", "E'a\\nb'"]
)
async def test_sql_refuses_a_bad_name(open_box, arguments):
    box = await open_box()
    with pytest.raises(asyncpg.PostgresError, match="1 to 200 printable"):
        await box.db.execute(f"select postbox.dispatch({arguments})")


async def test_a_duplicate_lifts_its_holder_and_concurrent_bulks_make_one_job_per_key(open_box):
    box = await open_box(Unique)
    books = [Unique(book=n) for n in range(300)]
    ids = await asyncio.gather(*(box.dispatch_many(books[:: (-1) ** n]) for n in range(6)))
    assert {tuple(sorted(each)) for each in ids} == {tuple(sorted(ids[0]))}
    assert await box.dispatch(books[0], priority=7) == ids[0][0]
    assert ((await box.jobs.get(ids[0][0])).priority, await states(box)) == (7, {"ready": 300})


@pytest.mark.parametrize(
    "ending", ["success", "failure", "cancel", "delete", "undecodable", "expiry"]
)
async def test_a_key_is_freed_by_every_ending(open_box, ending):
    class Brief(Unique):
        unique_for = 60

    box = await open_box(Brief)
    first = await box.dispatch(Brief(book=1, note="fail" * (ending == "failure")))
    if ending == "undecodable":
        await box.db.execute("update postbox.live set args = '{}'")
    actions = {"cancel": box.jobs.cancel, "delete": box.jobs.delete}
    if ending in actions:
        await actions[ending](JobFilter(ids=[first]))
    else:
        await (box.travel(61) if ending == "expiry" else box.drain())
    assert await box.dispatch(Brief(book=1)) != first


async def test_a_retry_of_an_until_started_job_leaves_its_successors_key_alone(open_box):
    class Early(Job):
        unique = "until_started"

        async def handle(self, ctx):
            ctx.deps.append(await ctx.dispatch(Early(), delay=600))
            raise ValueError

    box = await open_box(Early, deps=[])
    first = await box.dispatch(Early())
    assert await box.dispatch(Early()) == first
    await box.drain()
    assert box.deps != [first]
    assert [await box.dispatch(Early())] == box.deps


async def test_a_manual_retry_reports_a_taken_key_and_retries_the_rest(open_box):
    box = await open_box(Unique)
    blocked, free = await box.dispatch_many(
        [Unique(book=1, note="fail"), Unique(book=2, note="fail")]
    )
    await box.drain()
    holder = await box.dispatch(Unique(book=1))
    retried = await box.jobs.retry(JobFilter())
    assert (retried.ids, retried.conflicts) == ([free], {blocked: holder})
    assert (await row(box, blocked))["state"] == "failed"


async def test_a_key_that_has_expired_does_not_stop_a_manual_retry(open_box):
    class Brief(Unique):
        unique_for = 60

    box = await open_box(Brief)
    failed = await box.dispatch(Brief(book=1, note="fail"))
    await box.drain()
    await box.dispatch(Brief(book=1))
    await box.travel(61)
    assert (await box.jobs.retry(JobFilter())).ids == [failed]


@pytest.mark.parametrize("known_before", [False, True])
async def test_a_secret_is_masked_before_any_worker_knows_it(open_box, known_before):
    class Login(Plain):
        password: str
        secret = ("password",)

    class Older(Plain):
        job_name = "Login"

    producer, operator = await open_box(), await open_box(*[Older] * known_before)
    await operator.record()
    job_id = await producer.dispatch(Login(password="hunter2"))
    assert (await operator.jobs.get(job_id)).args["password"] == "********"


async def test_a_flow_member_is_queued_even_if_its_key_is_taken(open_box):
    box = await open_box(Unique)
    holder = await box.dispatch(Unique(book=1))
    await box.dispatch(batch(Unique(book=1), Unique(book=2)))
    assert await box.dispatch(Unique(book=1)) == holder
    await box.dispatch(Unique(book=2))
    assert await states(box) == {"ready": 3}


async def test_only_awaited_queues_are_notified_and_once_for_a_bulk(open_box, work):
    box, heard = await open_box(Plain), []
    await box.queues.pause("default")
    work(box, ["default"])
    await until(lambda: box.db.fetchval("select count(*) from postbox.waiters"))
    async with box.db.acquire() as connection:
        await connection.add_listener("postbox", hear := lambda *notice: heard.append(notice[-1]))
        await box.dispatch(Plain(), queue="nobody waits")
        await box.dispatch_many([Plain(), Unique(book=1)] * 50, queue="default")
        await box.db.execute("notify postbox, 'end'")
        await until(lambda: "end" in heard)
        await connection.remove_listener("postbox", hear)
    assert len(heard) == 2


async def test_conditional_dispatch_and_tags(open_box):
    class Tagged(Plain):
        tags = ("n:{n}",)

    box = await open_box(Tagged)
    assert await box.dispatch_if(False, Tagged()) is None
    assert await box.dispatch_unless(lambda job: job.n == 1, Tagged(n=1)) is None
    wanted = await box.dispatch_if(True, Tagged(n=2), tags=["extra"])
    await box.dispatch(Tagged(n=3))
    await box.drain()
    assert [(job.id, job.tags) for job in await box.jobs.find(JobFilter(tag="n:2"))] == [
        (wanted, ["n:2", "extra"])
    ]


async def test_sync_dispatch_runs_inline_without_a_database():
    seen = []

    class Step(Job):
        name: str

        async def handle(self, ctx):
            seen.append((self.name, await ctx.results()))
            return 1 / len(self.name)

        async def failed(self, ctx, error):
            seen.append(error)

    async with Postbox.connect("postgresql://127.0.0.1:1/none", sync=True) as box:
        assert await box.dispatch_sync(Step(name="ab")) == 0.5
        with pytest.raises(ZeroDivisionError):
            await box.dispatch(
                chain(Step(name="a"), Step(name=""), Step(name="never"), catch=Step(name="catch"))
            )
    assert seen[1:] == [("a", []), ("", [1]), "ZeroDivisionError: division by zero", ("catch", [1])]


async def test_sql_and_python_agree_on_a_key_whatever_the_numbers_form_or_the_jobs_name(open_box):
    class Priced(Plain):
        price: float
        label: str
        unique = True
        former_names = ("Costed",)

    box = await open_box(Priced)
    await box.record()
    query = "select postbox.dispatch('Costed', jsonb_build_object('price', 5, 'label', $1::text))"
    first = await box.dispatch(Priced(price=5.0, label='"1.0'))
    assert await box.db.fetchval(query, '"1.0') == first
    assert await box.db.fetchval(query, '"1') != first
