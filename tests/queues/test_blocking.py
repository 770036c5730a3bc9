import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row, scalar_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from postbox import (
    BlockingPostbox,
    DefinitionError,
    DispatchError,
    Fail,
    Job,
    JobFailed,
    Postbox,
    batch,
    chain,
)

AWKWARD = "100% %s %(p1)s :p1 $1 '\\ ✓"


class Echo(Job):
    text: str = ""

    async def handle(self, ctx):
        if self.text == "fail":
            raise Fail("asked to")
        return self.text


@pytest.fixture
def box(database_url):
    with BlockingPostbox(database_url, jobs=[Echo]) as box:
        yield box


def stored(box):
    return box.call(lambda box: box.db.fetchval("select count(*) from postbox.jobs"))


@contextmanager
def with_psycopg(url, **options):
    with psycopg.connect(url, **options) as connection:
        yield connection


@contextmanager
def with_sqlalchemy(url, opening):
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
    with opening(engine) as connection:
        yield connection
    engine.dispose()


@contextmanager
def with_django(url):
    import django
    from django.conf import settings
    from django.db.utils import ConnectionHandler

    if not settings.configured:
        settings.configure(LOGGING_CONFIG=None)
        django.setup()
    options = psycopg.conninfo.conninfo_to_dict(url)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "OPTIONS": options,
    }
    connection = ConnectionHandler({"default": database | {"AUTOCOMMIT": False}})["default"]
    yield connection
    connection.close()


@pytest.mark.parametrize(
    "opened",
    [
        pytest.param(with_psycopg, id="psycopg"),
        pytest.param(partial(with_psycopg, row_factory=dict_row), id="psycopg-dicts"),
        pytest.param(partial(with_psycopg, row_factory=scalar_row), id="psycopg-scalars"),
        pytest.param(partial(with_sqlalchemy, opening=Session), id="sqlalchemy-session"),
        pytest.param(
            partial(with_sqlalchemy, opening=sqlalchemy.Engine.connect), id="sqlalchemy-connection"
        ),
        pytest.param(with_django, id="django"),
    ],
)
def test_a_dispatch_commits_or_rolls_back_with_the_callers_transaction(box, opened):
    at = datetime(2100, 1, 1, tzinfo=UTC)
    with opened(box.url) as connection:
        box.dispatch(Echo(), connection=connection)
        connection.rollback()
        job_id = box.dispatch(
            Echo(text=AWKWARD), connection=connection, priority=-3, tags=["a,b", '"'], at=at
        )
        flow_id, last_id = box.dispatch_many(
            [chain(Echo(), batch(Echo(text=AWKWARD))), Echo()], connection=connection
        )
        assert stored(box) == 0
        connection.commit()

    assert stored(box) == 4
    job = box.call(lambda box: box.jobs.get(job_id))
    assert (job.args, job.priority, job.tags, job.ready_at) == (
        {"text": AWKWARD},
        -3,
        ["a,b", '"'],
        at,
    )
    assert box.call(lambda box: box.flows.get(flow_id)).kind == "chain"
    assert box.call(lambda box: box.jobs.get(last_id)).flow is None


async def test_an_async_session_is_joined_through_run_sync_and_refused_without(box):
    engine = create_async_engine(
        "postgresql+psycopg://", async_creator=lambda: psycopg.AsyncConnection.connect(box.url)
    )
    async with AsyncSession(engine) as session, session.begin():
        with pytest.raises(DispatchError, match="the async client"):
            box.dispatch(Echo(), connection=session)
        await session.run_sync(lambda session: box.dispatch(Echo(), connection=session))
        assert stored(box) == 0
    await engine.dispose()
    assert stored(box) == 1


def test_mistakes_reach_the_caller(box):
    with pytest.raises(DispatchError, match="not a str"):
        box.dispatch(Echo(), connection=box.url)
    with pytest.raises(DispatchError, match="Expected `str`"):
        box.dispatch(Echo(text=1))
    with pytest.raises(DefinitionError, match="subclasses of Job"):
        BlockingPostbox(box.url, jobs=[int]).dispatch(Echo())

    async def from_its_own_loop(_):
        box.dispatch(Echo())

    with pytest.raises(RuntimeError, match="wait for itself"):
        box.call(from_its_own_loop)
    assert stored(box) == 0


def test_results_and_conditions(box):
    assert (
        box.dispatch_if(False, Echo()) is None
        and box.dispatch_unless(lambda job: job.text, Echo(text="x")) is None
    )
    good = box.dispatch_if(True, Echo(text="hi"))
    bad = box.dispatch_unless(0, Echo(text="fail"))
    with pytest.raises(TimeoutError):
        box.result(good, timeout=0.01)
    box.call(Postbox.drain)
    assert box.result(good) == "hi"
    with pytest.raises(JobFailed, match="asked to"):
        box.result(bad)
    assert box.dispatch_sync(Echo(text="now")) == "now" and stored(box) == 2


def test_sync_mode_runs_jobs_inline_even_when_given_a_connection(database_url):
    with (
        BlockingPostbox(database_url, sync=True) as box,
        psycopg.connect(database_url) as connection,
    ):
        with pytest.raises(Fail):
            box.dispatch(Echo(text="fail"), connection=connection)
        assert box.dispatch(Echo()) == 0 == stored(box)


def test_threads_share_one_client_and_each_gets_its_own_id(box):
    with ThreadPoolExecutor(16) as threads:
        ids = list(threads.map(lambda number: box.dispatch(Echo(text=str(number))), range(300)))
    rows = box.call(lambda box: box.db.fetch("select id, (args ->> 'text')::int from postbox.jobs"))
    assert dict(rows) == {job_id: number for number, job_id in enumerate(ids)}


def test_it_connects_again_after_the_server_has_hung_up(box):
    box.dispatch(Echo())
    others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
    box.call(
        lambda box: box.db.execute(
            f"select pg_terminate_backend(pid, 5000) {others} and usename = current_user"
        )
    )
    box.dispatch(Echo())
    assert stored(box) == 2


def test_a_client_that_is_dropped_leaves_no_thread(database_url):
    before = set(threading.enumerate())
    box = BlockingPostbox(database_url)
    box.dispatch(Echo())
    (thread,) = set(threading.enumerate()) - before
    del box
    thread.join(20)
    assert not thread.is_alive()


FORKING = """
import gc, os, sys
from postbox import BlockingPostbox, Job

class Echo(Job):
    pass

box = BlockingPostbox(sys.argv[1])
query = "select array_agg(pid) from pg_stat_activity"
query += " where datname = current_database() and usename = current_user"
backends = lambda: set(box.call(lambda box: box.db.fetchval(query)))
box.dispatch(Echo())
parents = backends()
for _ in range(3):
    if not os.fork():
        gc.collect()
        box.dispatch_many([Echo()] * 10)
        box.close()
        sys.exit(0)
    box.dispatch(Echo())
assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
print(len(parents), parents <= backends())
"""


def test_forked_children_connect_anew_and_leave_the_parents_connection_alone(box, postgres):
    direct = postgres.url(psycopg.conninfo.conninfo_to_dict(box.url)["dbname"])
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING, direct]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("2 True\n", "")
    assert stored(box) == 34
