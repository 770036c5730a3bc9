"""The gatherer alone. Items are words, their key is their first letter, and writes are made up."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest

from postbox import DatabaseAway
from postbox.queues.runtime import gatherer
from postbox.queues.runtime.background import open_background
from postbox.queues.runtime.connections import BRIEF, ConnectionLost, EnginePool
from postbox.queues.runtime.gatherer import Gatherer, WriteBreaksConnections
from tests.queues.proxy import Proxy
from tests.queues.support import until


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(gatherer, "RETRY_AFTER", 0.002)


class Writes:
    def __init__(self):
        self.tried = []
        self.stored = []
        self.given_up = {}
        self.errors = {}
        """What a write that holds the item raises."""
        self.slow = set()
        self.may_end = asyncio.Event()

    async def write(self, items, db):
        self.tried.append(list(items))
        await asyncio.sleep(0)
        if self.slow.intersection(items):
            if db.timeouts is BRIEF:
                raise asyncpg.QueryCanceledError
            await self.may_end.wait()
        for item in items:
            if item in self.errors:
                raise self.errors[item]
        self.stored += items

    def give_up(self, items, error):
        if isinstance(error, DatabaseAway | asyncpg.LockNotAvailableError):
            return False
        self.given_up |= dict.fromkeys(items, error)
        return True

    def add(self, *items, size=0):
        for item in items:
            self.gatherer.add(item, size)

    async def end(self):
        await until(lambda: not list(self.gatherer))
        assert not self.gatherer.pending
        assert not self.gatherer.set_apart


@asynccontextmanager
async def open_writes(url):
    writes = Writes()
    pool = EnginePool(url)
    async with open_background() as background:
        writes.gatherer = Gatherer(
            pool, background, write=writes.write, give_up=writes.give_up, key=lambda item: item[0]
        )
        yield writes
    pool.close()


@pytest.fixture
async def writes(database_url):
    async with open_writes(database_url) as writes:
        yield writes


async def test_what_arrives_during_a_write_shares_the_next(writes):
    writes.add("a1")
    while not writes.tried:
        await asyncio.sleep(0)
    writes.add("a2", "b1")
    await writes.end()
    assert writes.tried == [["a1"], ["a2", "b1"]]


async def test_a_write_is_bounded_in_bytes(writes):
    writes.add(*"abcde", size=gatherer.MOST_BYTES // 2 + 1)
    await writes.end()
    assert writes.tried == [["a", "b"], ["c", "d"], ["e"]]


async def test_a_group_is_split_by_key_and_then_in_parts_until_the_cause_is_alone(writes):
    items = [f"{key}{n}" for key in "ab" for n in range(64)]
    writes.errors["a17"] = ValueError()
    writes.add(*items)
    await writes.end()
    assert list(writes.given_up) == ["a17"]
    assert sorted([*writes.stored, "a17"]) == sorted(items)
    assert [len(group) for group in writes.tried if "a17" in group] == [128, 64, 8, 1]
    assert [len(group) for group in writes.tried if "b17" in group] == [128, 64]


async def test_an_item_that_runs_long_is_written_apart_while_its_own_key_goes_on(writes):
    writes.slow.add("a1")
    writes.add("a1", "a2", "b1")
    await until(lambda: len(writes.stored) == 2)
    writes.add("a3")
    await until(lambda: "a3" in writes.stored)
    assert writes.gatherer.set_apart == {"a": 1}
    assert writes.gatherer.pending == 0
    assert list(writes.gatherer) == ["a1"]
    writes.may_end.set()
    await writes.end()
    assert sorted(writes.stored) == ["a1", "a2", "a3", "b1"]


async def test_an_item_behind_a_lock_is_tried_until_the_lock_is_gone(writes):
    writes.errors["a1"] = asyncpg.LockNotAvailableError()
    writes.add("a1", "a2")
    await until(lambda: writes.tried.count(["a1"]) > 3)
    assert writes.stored == ["a2"]
    writes.errors.clear()
    await writes.end()
    assert writes.stored == ["a2", "a1"]


async def test_an_outage_splits_nothing(writes):
    writes.errors["a1"] = DatabaseAway()
    writes.add("a1", "b1")
    await until(lambda: len(writes.tried) > 2 * gatherer.LOST_CONNECTIONS)
    writes.errors.clear()
    await writes.end()
    assert all(group == ["a1", "b1"] for group in writes.tried)


async def test_an_item_that_keeps_breaking_its_connection_is_given_up(writes):
    writes.errors["a1"] = ConnectionLost()
    writes.add("a1", "b1")
    await writes.end()
    assert writes.stored == ["b1"]
    assert isinstance(writes.given_up["a1"], WriteBreaksConnections)


async def test_no_item_is_blamed_while_every_connection_breaks(database_url):
    """A pooler takes connections while its server is down, and drops them at a statement."""
    async with Proxy(database_url).running() as gone:
        pass
    async with open_writes(gone.url) as writes:
        writes.errors["a1"] = ConnectionLost()
        writes.add("a1")
        await until(lambda: writes.given_up or len(writes.tried) > 3 * gatherer.LOST_CONNECTIONS)
        writes.errors.clear()
        await writes.end()
        assert writes.stored == ["a1"]


async def test_shared_commits_answer_each_caller_with_its_own_result_or_error(open_box):
    async def write(connection, numbers):
        await connection.execute("insert into kept select unnest($1::int[])", numbers)
        return [-number for number in numbers]

    box = await open_box()
    await box.db.execute("create table kept (n int check (n <> 2))")
    commits = box.shared_commits(write)
    answers = await asyncio.gather(*map(commits.submit, (1, 2, 3)), return_exceptions=True)
    assert answers[::2] == [-1, -3]
    assert isinstance(answers[1], asyncpg.CheckViolationError)
    assert await box.db.fetchval("select array_agg(n order by n) from kept") == [1, 3]


async def test_a_write_that_forgets_its_results_is_not_committed_again_and_again(open_box):
    async def write(connection, numbers):
        await connection.execute("insert into kept select unnest($1::int[])", numbers)

    box = await open_box()
    await box.db.execute("create table kept (n int)")
    commits = box.shared_commits(write)
    answers = await asyncio.gather(*map(commits.submit, (1, 2)), return_exceptions=True)
    assert await box.db.fetchval("select count(*) from kept") == 0
    assert all("a result for each item" in str(answer) for answer in answers)
