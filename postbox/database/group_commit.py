"""Lets writes that arrive together share one commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_AT_ONCE = 200
PATIENCE = 0.5  # one stalled connection must not hold up every later write


class GroupCommit(Generic[Item, Result]):
    """An item is written at once when no write is under way, and otherwise with the next. No timer adds delay.

    After an error that `may_split` accepts, the group is written again in halves, so that one item fails no other.
    """

    def __init__(
        self,
        write: Callable[[list[Item]], Awaitable[Sequence[Result]]],
        *,
        may_split: Callable[[Exception], bool],
    ) -> None:
        self._write = write
        self._may_split = may_split
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._under_way: set[asyncio.Task[None]] = set()

    async def submit(self, item: Item) -> Result:
        """Returns once the item is committed."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await result

    async def _write_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
            writing = asyncio.create_task(self._settle(group))
            self._under_way.add(writing)
            writing.add_done_callback(self._under_way.discard)
            await asyncio.wait([writing], timeout=PATIENCE)

    async def _settle(self, group: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._write([item for item, _ in group])
        except Exception as error:
            if len(group) > 1 and self._may_split(error):
                await self._settle(group[: len(group) // 2])
                await self._settle(group[len(group) // 2 :])
                return
            for _, future in group:
                if not future.cancelled():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(group, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)
