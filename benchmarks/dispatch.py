"""Committed dispatches a second through Python and SQL, singly and in bulk, with small and large
arguments.
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psycopg

from postbox import BlockingPostbox, Job, Postbox
from postbox.database.private import PrivateServer

CALLERS = 8
ROUNDS = 3
LOADS = {  # calls, jobs in each, and bytes of text in each job
    "single": (1_600, 1, 0),
    "single, 20 KB": (400, 1, 20_000),
    "5,000 a call": (8, 5_000, 0),
    "5,000 a call, 1 KB": (8, 5_000, 1_000),
}
ARGS = "jsonb_build_object('number', number, 'text', %s::text)"
ROWS = "from generate_series(1, %s::int) number"


class Ping(Job):
    number: int
    text: str


def pings(size, text):
    return [Ping(number=number, text=text) for number in range(size)]


def ways_to_dispatch(client, connection, threads):
    """Each makes `calls` calls with `size` jobs."""

    async def in_turn(box, calls, size, text):
        for _ in range(calls):
            await box.dispatch_many(pings(size, text))

    def one_task(*load):
        client.call(lambda box: in_turn(box, *load))

    def many_tasks(calls, *rest):
        client.call(
            lambda box: asyncio.gather(
                *(in_turn(box, calls // CALLERS, *rest) for _ in range(CALLERS))
            )
        )

    def one_thread(calls, size, text, on=None):
        for _ in range(calls):
            client.dispatch_many(pings(size, text), connection=on)

    def many_threads(calls, *rest):
        list(threads.map(lambda _: one_thread(calls // CALLERS, *rest), range(CALLERS)))

    def from_sql(query, calls, size, text):
        for _ in range(calls):
            connection.execute(query, (text, size)).fetchall()

    return {
        "async": one_task,
        f"async, {CALLERS} tasks": many_tasks,
        "blocking": one_thread,
        f"blocking, {CALLERS} threads": many_threads,
        "blocking, on psycopg": partial(one_thread, on=connection),
        "SQL, dispatch_many": partial(
            from_sql, f"select postbox.dispatch_many('Ping', array_agg({ARGS})) {ROWS}"
        ),
        "SQL, dispatch per row": partial(
            from_sql, f"select postbox.dispatch('Ping', {ARGS}) {ROWS}"
        ),
    }


def main(client, connection, threads):
    client.call(Postbox.migrate)
    ways = ways_to_dispatch(client, connection, threads)
    rates = defaultdict(list)
    for _ in range(ROUNDS):
        for load, (calls, size, length) in LOADS.items():
            text = random.Random(1).randbytes(length // 2).hex()
            for name, way in ways.items():
                connection.execute("truncate postbox.live")
                began = time.perf_counter()
                way(calls, size, text)
                rates[name, load].append(calls * size / (time.perf_counter() - began))
    print(f"{'':24}", *(f"{load:>20}" for load in LOADS))
    for name in ways:
        print(f"{name:24}", *(f"{statistics.median(rates[name, load]):20,.0f}" for load in LOADS))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder) / "postgres").running() as url,
        BlockingPostbox(url) as client,
        psycopg.connect(url, autocommit=True) as own,
        ThreadPoolExecutor(CALLERS) as pool,
    ):
        main(client, own, pool)
