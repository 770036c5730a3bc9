"""The queues take turns on one durable PostgreSQL server with stock settings, each on a fresh database.

The first run installs the peers into .peers, and needs Node.js 22 or later with npm.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from postbox.database.private import PrivateServer

HERE, PEERS = Path(__file__).parent, Path(".peers").absolute()
UNFINISHED = {
    "postbox": "select exists (select from postbox.live)",
    "graphile-worker": "select exists (select from graphile_worker._private_jobs)",
    "pgqueuer": "select exists (select from pgqueuer)",
}
DRAINS = {  # slots, the handler's wait, whether a transaction stays open
    "Drain, 2,000 in flight": (2_000, 0, False),
    "Drain, 100 in flight": (100, 0, False),
    "Drain, handler waits 2 ms": (2_000, 0.002, False),
    "Drain, transaction left open": (2_000, 0, True),
}


def install():
    if not (PEERS / "graphile.mjs").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "-q", "pgqueuer==1.6.0", "asyncpg", "uvloop"], check=True)
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, "graphile-worker@0.18.0"], check=True)
    shutil.copy(HERE / "graphile.mjs", PEERS)


@contextmanager
def entrant(name, url):
    """Gives a function that sends an order, and returns the answer."""
    program = {
        "postbox": [sys.executable, HERE / "entrant.py"],
        "pgqueuer": [PEERS / "bin/python", HERE / "entrant.py"],
        "graphile-worker": ["node", PEERS / "graphile.mjs"],
    }[name]
    with subprocess.Popen([*program, name, url], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def order(*words):
            print(*words, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        try:
            yield order
        finally:
            process.kill()


def fresh_database(server):
    with psycopg.connect(server.url(), autocommit=True) as admin:
        for statement in ("drop database if exists race with (force)", "create database race", "checkpoint"):
            admin.execute(statement)
    return server.url("race")


def measure(name, server, jobs):
    figures = {}
    for title, (slots, wait, holds) in DRAINS.items():
        url = fresh_database(server)
        with entrant(name, url) as order, psycopg.connect(url, autocommit=True) as db, ExitStack() as holding:
            figures["Bulk dispatch"] = (jobs - 1_000) / order("bulk", jobs - 1_000)
            figures["Single dispatch"] = 1_000 / order("single", 1_000)
            db.execute("analyze")
            if holds:
                holder = holding.enter_context(psycopg.connect(url, autocommit=True))
                holder.execute("begin isolation level repeatable read; select txid_current()")
            first = order("work", jobs, slots, wait)
            while db.execute(UNFINISHED[name]).fetchone()[0]:
                time.sleep(0.005)
            figures[title] = jobs / (time.monotonic() - first)

    url = fresh_database(server)
    with entrant(name, url) as worker:
        worker("work", 0, 2_000, 0)
        with entrant(name, url) as producer:
            time.sleep(1)
            producer("ping", 120)
        figures |= {f"Pickup p{share}, ms": 1_000 * worker("delay", share / 100) for share in (50, 95)}
    return figures


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    install()
    with tempfile.TemporaryDirectory() as folder, (server := PrivateServer(Path(folder, "postgres"))).running():
        rounds = [{name: measure(name, server, args.jobs) for name in UNFINISHED} for _ in range(args.rounds)]
    print(f"{'':30}", *(f"{name:>24}" for name in UNFINISHED))
    for title in rounds[0]["postbox"]:
        ours, *theirs = (statistics.median(each[name][title] for each in rounds) for name in UNFINISHED)
        digits = 2 if ours < 100 else 0
        print(f"{title:30} {ours:24,.{digits}f}", *(f"{peer:15,.{digits}f} ({ours / peer:5.2f}x)" for peer in theirs))


main()
