import asyncio
from datetime import timedelta

import pytest

from postbox import Fail, Job, Limit, batch, chain
from postbox.testing.harness import Harness


class Note(Job):
    text: str = ""
    tags = ("notes",)

    async def handle(self, ctx):
        ctx.deps.append(self.text)
        return self.text.upper()


class Flaky(Job):
    good_try: int
    backoff = 3_600

    async def handle(self, ctx):
        if ctx.attempt < self.good_try:
            raise ValueError("not yet")


class Doomed(Job):
    async def handle(self, ctx):
        raise Fail("no such book")


class Metered(Note):
    limits = ("slow",)


class Nightly(Note):
    schedule = "0 3 * * *"


class Loop(Job):
    async def handle(self, ctx):
        ctx.deps.append(asyncio.get_running_loop())


@pytest.fixture
def schemas():
    return ("postbox",)


@pytest.fixture
def harness(database_url):
    jobs = [Note, Flaky, Doomed, Metered, Nightly, Loop]
    limits = {"slow": Limit(rate=2, per=600, daily=3)}
    with Harness(database_url, jobs=jobs, limits=limits, deps=[]) as harness:
        harness.call(lambda box: box.record())
        yield harness


def test_what_on_success_queues_counts_as_dispatched_once_its_job_has_succeeded(database_url):
    class Orders(Job):
        fails: bool

        async def handle(self, ctx):
            ctx.on_success(Note(text=f"fails: {self.fails}"), delay=60)
            if self.fails:
                raise Fail("declined")

    with Harness(database_url, jobs=[Orders, Note]) as harness:
        harness.dispatch_many([Orders(fails=False), Orders(fails=True)])
        harness.drain(allow_errors=True)
        harness.assert_dispatched(Note, times=1)
        harness.assert_dispatched(Note(text="fails: False"), delay=60)


def test_assertions_on_jobs_pass_and_fail_as_they_should(harness):
    harness.assert_nothing_dispatched()
    harness.dispatch(Note(text="a"), queue="mail", delay=timedelta(minutes=5), priority=2)
    harness.call(lambda box: box.db.execute("""select postbox.dispatch('Note', '{"text": "b"}')"""))

    harness.assert_dispatched(Note, times=2, tag="notes")
    harness.assert_dispatched(
        Note(text="a"), queue="mail", delay=300, priority=2, state="scheduled"
    )
    harness.assert_dispatched(Note, where=lambda job: job.text == "b", times=1)
    harness.assert_not_dispatched(Note(text="c"))
    for wrong in (
        {"times": 1},
        {"queue": "x"},
        {"delay": 1},
        {"priority": 1},
        {"tag": "x"},
        {"state": "failed"},
    ):
        with pytest.raises(
            AssertionError, match=r"Note\(text='a'\): queue=mail, scheduled, delay=300"
        ):
            harness.assert_dispatched(Note, **wrong)
    with pytest.raises(AssertionError, match="Expected 0 of Note, but found 2"):
        harness.assert_not_dispatched(Note)
    with pytest.raises(AssertionError, match="Expected no jobs"):
        harness.assert_nothing_dispatched()
    with pytest.raises(TypeError, match="Unknown condition text"):
        harness.assert_not_dispatched(Note, text="a")


def test_a_flows_delay_is_seen_on_its_first_member(harness):
    harness.dispatch(chain(Note(), Note()), delay=5)
    harness.assert_dispatched(Note, delay=5, times=1)


@pytest.mark.parametrize("drained", [False, True])
def test_a_chain_matches_in_order_and_a_batch_in_any(harness, drained):
    a, b, c = (Note(text=text) for text in "abc")
    harness.dispatch(chain(a, batch(b, c, then=a, name="pair"), Flaky(good_try=1), catch=b))
    if drained:
        harness.drain()

    harness.assert_dispatched(chain(a, batch(Note, b, then=a), Flaky, catch=b), times=1)
    harness.assert_dispatched(batch(c, b, name="pair"))
    for wrong in (
        chain(a, Flaky, batch(b, c)),
        chain(a, batch(b, c)),
        chain(b, c),
        batch(b, b),
        batch(b, c, then=c),
        batch(b, c, name="other"),
        batch(b, c, allow_failures=True),
    ):
        harness.assert_not_dispatched(wrong)


def test_draining_runs_what_is_due_in_order_and_travelling_makes_more_due(harness):
    harness.dispatch(Note(text="later"), delay=60)
    harness.dispatch(Note(text="elsewhere"), queue="other")
    harness.dispatch_many([Note(text="first"), Note(text="second")])
    harness.drain("default")
    assert harness.deps == ["first", "second"]
    harness.deps = []
    harness.travel(60)
    harness.drain()
    assert sorted(harness.deps) == ["elsewhere", "later"]
    assert [job.result for job in harness.dispatched(Note(text="later"))] == ["LATER"]


def test_waiting_jumps_past_backoffs_rates_and_budgets(harness):
    harness.dispatch_many([Flaky(good_try=3), *[Metered()] * 5])
    with pytest.raises(AssertionError, match="not yet"):
        harness.drain()
    assert len(harness.dispatched(state="succeeded")) == 1
    harness.drain(wait=True)
    harness.assert_dispatched(Metered, state="succeeded", times=5)
    assert [(job.state, job.attempts) for job in harness.dispatched(Flaky)] == [("succeeded", 3)]


def test_a_schedule_fires_only_when_asked_to(harness):
    harness.travel(timedelta(days=1))
    harness.drain()
    harness.assert_nothing_dispatched()
    harness.drain(schedules=True)
    harness.assert_dispatched(Nightly, state="succeeded", times=1)


def test_a_failed_or_unknown_job_fails_the_test(harness):
    class Stranger(Job):
        pass

    harness.dispatch(Doomed())
    with pytest.raises(AssertionError, match=r"(?s)Doomed\(\) failed.*in handle.*no such book"):
        harness.drain()
    harness.dispatch(Doomed())
    harness.drain(allow_errors=True)
    harness.assert_dispatched(Doomed, error="no such book", times=2)
    harness.dispatch(Stranger())
    with pytest.raises(AssertionError, match="Cannot run Stranger"):
        harness.drain()


async def test_an_async_test_can_run_handlers_on_its_own_loop(harness):
    async with harness.connect() as box:
        await box.dispatch(Loop())
        await box.drain()
    assert harness.deps == [asyncio.get_running_loop()]
    harness.assert_dispatched(Loop, state="succeeded")
