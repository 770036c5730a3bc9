"""The blocking client should dispatch as fast as the async one."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from postbox import BlockingPostbox, Job, Postbox
from postbox.database.private import PrivateServer

JOBS, CALLERS, ROUNDS = 1_600, 8, 5


class Ping(Job):
    number: int


async def one_by_one(box: Postbox, count: int) -> None:
    for number in range(count):
        await box.dispatch(Ping(number=number))


async def side_by_side(box: Postbox) -> None:
    await asyncio.gather(*(one_by_one(box, JOBS // CALLERS) for _ in range(CALLERS)))


def main(box: BlockingPostbox, connection: psycopg.Connection, threads: ThreadPoolExecutor) -> None:
    def dispatch(count: int, connection: psycopg.Connection | None = None) -> None:
        for number in range(count):
            box.dispatch(Ping(number=number), connection=connection)

    ways: dict[str, Callable[[], object]] = {
        "async, one caller": lambda: box.call(lambda box: one_by_one(box, JOBS)),
        "blocking, one caller": lambda: dispatch(JOBS),
        "blocking, on a psycopg connection": lambda: dispatch(JOBS, connection),
        f"async, {CALLERS} tasks": lambda: box.call(side_by_side),
        f"blocking, {CALLERS} threads": lambda: list(threads.map(dispatch, [JOBS // CALLERS] * CALLERS)),
    }
    box.migrate()
    rates: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            started = time.perf_counter()
            way()
            rates[name].append(JOBS / (time.perf_counter() - started))
    for name, measured in rates.items():
        print(f"{name:35} {statistics.median(measured):7,.0f} committed dispatches a second")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder) / "postgres").running() as url,
        BlockingPostbox(url) as client,
        psycopg.connect(url, autocommit=True) as own,
        ThreadPoolExecutor(CALLERS) as pool,
    ):
        main(client, own, pool)
