"""Lets writes that arrive together share one statement and one commit."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

import asyncpg

from postbox.queues.errors import DatabaseAway
from postbox.queues.runtime.alarm import Alarm
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import (
    BRIEF,
    CONTENTION,
    PATIENT,
    ConnectionLost,
    EngineDatabase,
    EnginePool,
)

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_BYTES = 4 * 2**20  # in one write
PARTS = 8  # into which a group is split
WRITES_APART = 3  # at once, and as many again for single items that may take long
LOST_CONNECTIONS = 3  # in a row, after which the group itself is suspected
RETRY_AFTER = 0.25
LINGER_STEP = 0.001
MOST_LINGER_STEPS = 5


class WriteBreaksConnections(Exception):
    """A write lost its connection again and again, while the server answered on new ones."""


class Gatherer(Generic[Item]):
    """Writes at once when idle, and gathers while a write is under way.

    It waits only for a group of the size that `worth_waiting_for()` gives, and for 5 ms at most.

    `write(items, db)` must store all of them or none. A group that fails, meets a lock or runs long
    is set apart and split, first by `key`, until the item that is the cause stands alone.
    `give_up(items, error)` is asked when a lone item fails, or any group meets an outage. It deals
    with them and returns True, or returns False to have them tried again.
    """

    def __init__(
        self,
        pool: EnginePool,
        background: Background,
        *,
        write: Callable[[list[Item], EngineDatabase], Awaitable[None]],
        give_up: Callable[[list[Item], Exception], bool],
        key: Callable[[Item], Hashable],
        moved_on: Callable[[], None] = lambda: None,
        worth_waiting_for: Callable[[], int] = lambda: 0,
    ) -> None:
        self.waiting: list[Item] = []
        """Once this has an item, a write is on its way, and small ones may be appended directly."""
        self.set_apart: Counter[Hashable] = Counter()
        """How many items of each key are held up."""
        self._brief = EngineDatabase(pool, BRIEF, silence=30)
        self._patient = EngineDatabase(pool, PATIENT, silence=600)
        self._background = background
        self._write = write
        self._give_up = give_up
        self._key = key
        self._moved_on = moved_on
        self._worth_waiting_for = worth_waiting_for
        self._alarm = Alarm()
        self._started = False
        self._bytes = 0
        self._full: deque[list[Item]] = deque()
        self._writing: list[Item] = []
        self._apart: dict[Hashable, deque[list[Item]]] = {}
        self._alone: dict[int, Item] = {}
        self._brief_turns = asyncio.Semaphore(WRITES_APART)
        self._patient_turns = asyncio.Semaphore(WRITES_APART)

    @property
    def pending(self) -> int:
        """Items that have yet to commit, without those set apart."""
        pending = len(self.waiting) + len(self._writing)
        return pending + sum(map(len, self._full)) if self._full else pending

    def __iter__(self) -> Iterator[Item]:
        """All items that have yet to commit."""
        for group in (self.waiting, self._writing, *self._full):
            yield from group
        for groups in self._apart.values():
            for group in groups:
                yield from group
        yield from self._alone.values()

    def add(self, item: Item, size: int = 0) -> None:
        self.waiting.append(item)
        self._bytes += size
        if self._bytes > MOST_BYTES:
            self._full.append(self._take_waiting())
        if not self._started:
            self._started = True
            self._background.start(self._write_as_they_come)
        self._alarm.ring()

    def _take_waiting(self) -> list[Item]:
        group = self.waiting
        self.waiting = []
        self._bytes = 0
        return group

    async def _write_as_they_come(self) -> None:
        while True:
            if not self._full and not self.waiting:
                await self._alarm.sleep()
                continue
            await self._linger()
            group = self._full.popleft() if self._full else self._take_waiting()
            if self._apart:
                group = self._without_keys_apart(group)
            self._writing = group
            error = await self._try(group, self._brief) if group else None
            self._writing = []
            if error:
                self.set_apart.update(map(self._key, group))
                self._split(group, error)
            self._moved_on()

    async def _linger(self) -> None:
        for _ in range(MOST_LINGER_STEPS):
            if self._full or len(self.waiting) >= self._worth_waiting_for():
                return
            await asyncio.sleep(LINGER_STEP)

    def _without_keys_apart(self, group: list[Item]) -> list[Item]:
        """What has the key of a group that is being split may well have its trouble too."""
        rest = []
        for key, items in self._by_key(group).items():
            if key in self._apart:
                self.set_apart[key] += len(items)
                self._apart[key].append(items)
            else:
                rest += items
        return rest

    def _by_key(self, group: list[Item]) -> dict[Hashable, list[Item]]:
        by_key = defaultdict(list)
        for item in group:
            by_key[self._key(item)].append(item)
        return by_key

    def _split(self, group: list[Item], error: Exception) -> None:
        if len(group) == 1:
            self._alone[id(group[0])] = group[0]
            self._background.start(self._write_alone, group[0], error)
            return
        by_key = self._by_key(group)
        for key, items in by_key.items():
            if key not in self._apart:
                self._apart[key] = deque()
                self._background.start(self._write_apart, key)
            size = len(items) if len(by_key) > 1 else -(-len(items) // PARTS)
            self._apart[key] += (items[n : n + size] for n in range(0, len(items), size))

    async def _write_apart(self, key: Hashable) -> None:
        groups = self._apart[key]
        while groups:
            async with self._brief_turns:
                error = await self._try(groups[0], self._brief)
            group = groups.popleft()
            if error:
                self._split(group, error)
            else:
                self._rejoin(key, len(group))
        del self._apart[key]

    async def _write_alone(self, item: Item, first_error: Exception) -> None:
        ran_long = isinstance(first_error, asyncpg.QueryCanceledError | TimeoutError)
        error: Exception | None = None if ran_long else first_error
        while not (error and self._give_up([item], error)):
            if error and not isinstance(error, CONTENTION):
                await asyncio.sleep(4 * RETRY_AFTER)
            async with self._patient_turns:
                error = await self._try([item], self._patient)
            if not error:
                break
        del self._alone[id(item)]
        self._rejoin(self._key(item), 1)

    def _rejoin(self, key: Hashable, count: int) -> None:
        self.set_apart[key] -= count
        if not self.set_apart[key]:
            del self.set_apart[key]
        self._moved_on()

    async def _try(self, group: list[Item], db: EngineDatabase) -> Exception | None:
        """Waits out outages. Returns the error that the group itself may be the cause of."""
        lost = 0
        while True:
            try:
                await self._write(group, db)
            except DatabaseAway as error:
                if self._give_up(group, error):
                    return None
                is_suspect = isinstance(error, ConnectionLost) and await _answers(db)
                lost = lost + 1 if is_suspect else 0
                if lost == LOST_CONNECTIONS:
                    return WriteBreaksConnections(f"its connection broke {lost} times in a row")
                await asyncio.sleep(RETRY_AFTER)
            except Exception as error:
                return error
            else:
                return None


async def _answers(db: EngineDatabase) -> bool:
    """That a connection opens says nothing: a pooler takes them while its server is down."""
    try:
        await db.execute("select")
    except (DatabaseAway, asyncpg.PostgresError):
        return False
    return True


class SharedCommits(Generic[Item, Result]):
    """A gatherer whose callers wait, each for its own result or error.

    `write(items, db)` returns a result for each item.
    """

    def __init__(
        self,
        pool: EnginePool,
        background: Background,
        write: Callable[[list[Item], EngineDatabase], Awaitable[Sequence[Result]]],
        key: Callable[[Item], Hashable] = type,
    ) -> None:
        self._background = background
        self._write = write
        self._gatherer: Gatherer[tuple[Item, asyncio.Future[Result]]] = Gatherer(
            pool,
            background,
            write=self._write_and_answer,
            give_up=self._pass_on_error,
            key=lambda entry: key(entry[0]),
        )
        self._loop = asyncio.get_running_loop()
        background.start(self._fail_all_at_the_end)

    def submit(self, item: Item, size: int = 0) -> Awaitable[Result]:
        """Done once the item has committed."""
        if self._background.is_closed:
            raise DatabaseAway("the client has been closed")
        answer: asyncio.Future[Result] = self._loop.create_future()
        self._gatherer.add((item, answer), size)
        return answer

    async def _write_and_answer(
        self, entries: list[tuple[Item, asyncio.Future[Result]]], db: EngineDatabase
    ) -> None:
        entries = [entry for entry in entries if not entry[1].done()]
        if not entries:
            return
        results = await self._write([item for item, _ in entries], db)
        for (_, answer), result in zip(entries, results, strict=True):
            if not answer.done():
                answer.set_result(result)

    def _pass_on_error(
        self, entries: list[tuple[Item, asyncio.Future[Result]]], error: Exception
    ) -> bool:
        if isinstance(error, CONTENTION):
            return False
        for _, answer in entries:
            if not answer.done():
                answer.set_exception(error)
        return True

    async def _fail_all_at_the_end(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            self._pass_on_error(list(self._gatherer), DatabaseAway("the client has been closed"))
