"""The queues take turns on one durable PostgreSQL server with stock settings, each on a fresh
database.

The first run installs the peers into .peers, and needs Node.js 22 or later with npm.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from postbox.database.private import PrivateServer

HERE = Path(__file__).parent
PEERS = Path(".peers").absolute()
PYTHON_PEERS = ["pgqueuer==1.6.0", "dramatiq==2.2.1", "huey==3.6.1"]
PYTHON_PEERS += ["asyncpg", "uvloop", "redis", "hiredis"]
NODE_PEERS = ["graphile-worker@0.18.0", "bullmq@6.7.6", "ioredis"]
SINGLES = 1_000
PATIENCE = 6  # seconds for one drain
UNFINISHED = {
    "postbox": "select count(*) from postbox.live",
    "graphile-worker": "select count(*) from graphile_worker._private_jobs",
    "pgqueuer": "select count(*) from pgqueuer",
}
DRAINS = {  # slots, the handler's wait, whether a transaction stays open
    "Drain, 2,000 in flight": (2_000, 0, False),
    "Drain, 100 in flight": (100, 0, False),
    "Drain, handler waits 2 ms": (2_000, 0.002, False),
    "Drain, transaction left open": (2_000, 0, True),
}


def install():
    node = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
    if not node or int(node.lstrip("v").split(".")[0]) < 22:
        sys.exit("graphile-worker needs Node.js 22 or later, with npm, on the PATH.")
    if not (PEERS / "node_modules/bullmq").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "-q", *PYTHON_PEERS], check=True)
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, *NODE_PEERS], check=True)
    shutil.copy(HERE / "graphile.mjs", PEERS)


@contextmanager
def entrant(name, url):
    """Gives a function that sends an order, and returns the answer."""
    program = {
        "postbox": [sys.executable, HERE / "entrant.py"],
        "pgqueuer": [PEERS / "bin/python", HERE / "entrant.py"],
        "graphile-worker": ["node", PEERS / "graphile.mjs"],
    }[name]
    with subprocess.Popen(
        [*program, name, url], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def order(*words):
            print(*words, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        try:
            yield order
        finally:
            process.kill()


def fresh_database(server):
    with psycopg.connect(server.url(), autocommit=True) as admin:
        for statement in (
            "drop database if exists race with (force)",
            "create database race",
            "checkpoint",
        ):
            admin.execute(statement)
    return server.url("race")


def drain(name, server, jobs, slots, wait, holds):
    """The rates of bulk dispatch, single dispatch and draining.

    A slow drain is timed over its first seconds.
    """
    url = fresh_database(server)
    with (
        entrant(name, url) as order,
        psycopg.connect(url, autocommit=True) as db,
        ExitStack() as holding,
    ):
        bulk = (jobs - SINGLES) / order("bulk", jobs - SINGLES)
        single = SINGLES / order("single", SINGLES)
        db.execute("analyze")
        if holds:
            holder = holding.enter_context(psycopg.connect(url, autocommit=True))
            holder.execute("begin isolation level repeatable read; select txid_current()")
        first = order("work", slots, wait)
        while order("handled") < jobs and time.monotonic() < first + PATIENCE:
            time.sleep(0.01)
        while True:
            seconds = time.monotonic() - first
            (left,) = db.execute(UNFINISHED[name]).fetchone()
            if not left or seconds > PATIENCE:
                break
        assert not order("repeats"), f"{name} ran a job twice"
        return bulk, single, (jobs - left) / seconds


def pickups(name, server):
    url = fresh_database(server)
    with entrant(name, url) as worker:
        worker("listen", 2_000)
        with entrant(name, url) as producer:
            time.sleep(1)
            producer("ping", 120)
        return {share: 1_000 * worker("delay", share / 100) for share in (50, 95)}


def one_round(server, jobs):
    """Gives each figure with its measure and its queue."""
    for title, conditions in DRAINS.items():
        for name in UNFINISHED:
            bulk, single, drained = drain(name, server, jobs, *conditions)
            print(f"{title}: {name} {drained:,.0f}", file=sys.stderr)
            yield from [
                ("Bulk dispatch", name, bulk),
                ("Single dispatch", name, single),
                (title, name, drained),
            ]
    for name in UNFINISHED:
        yield from [
            (f"Pickup p{share}, ms", name, delay) for share, delay in pickups(name, server).items()
        ]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    install()
    figures = defaultdict(lambda: defaultdict(list))
    with (
        tempfile.TemporaryDirectory() as folder,
        (server := PrivateServer(Path(folder, "postgres"))).running(),
    ):
        for _ in range(args.rounds):
            for title, name, figure in one_round(server, args.jobs):
                figures[title][name].append(figure)
    print(f"{'':30}", *(f"{name:>24}" for name in UNFINISHED))
    for title, by_queue in figures.items():
        ours, *theirs = map(statistics.median, by_queue.values())
        digits = 2 if ours < 100 else 0
        print(
            f"{title:30} {ours:24,.{digits}f}",
            *(f"{peer:15,.{digits}f} ({ours / peer:5.2f}x)" for peer in theirs),
        )


if __name__ == "__main__":
    main()
