"""Jobs a second for each workload, as the median of the rounds. The entrants take turns.

PostgreSQL has its stock, durable settings. Redis has its own, so it does not wait for the disk. The
peers need redis-server, and Node.js 22 or later with npm. The first run installs them in .peers.
"""

import argparse
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psycopg

from benchmarks.peers.__main__ import PEERS, fresh_database, install
from postbox.database.private import PrivateServer

HERE = Path(__file__).parent
SECONDS = 2
# Each entrant gets more jobs than it can run in that time.
WORKLOADS = {
    "empty": {"postbox": 400_000, "graphile-worker": 120_000, "bullmq": 70_000},
    "follow-up": {"postbox": 150_000, "graphile-worker": 10_000, "bullmq": 50_000},
    "progress": {"postbox": 400_000, "bullmq": 60_000},
    "chain": {"postbox": 150_000, "bullmq": 50_000},
    "failing": {"postbox": 150_000, "graphile-worker": 80_000, "bullmq": 40_000},
    "keyed": {"postbox": 120_000, "graphile-worker": 20_000},
    "thread": {"postbox": 150_000, "dramatiq": 15_000, "huey": 15_000},
    "process": {"postbox": 60_000, "huey": 20_000},
    "transaction": {"postbox": 30_000, "bare": 60_000},
    "on-success": {"postbox": 200_000, "bare": 60_000},
}
ON_REDIS = ("bullmq", "dramatiq", "huey")


def command_of(entrant):
    if entrant in ("postbox", "bare"):
        return [sys.executable, HERE / "entrant.py"]
    install()
    if entrant in ("graphile-worker", "bullmq"):
        return ["node", shutil.copy(HERE / "entrant.mjs", PEERS)]
    return [PEERS / "bin/python", HERE / "entrant.py"]


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def at_a_distance(url):
    """Gives the URL of the same database behind the proxy, and a function that counts round
    trips.
    """
    parts = urlsplit(url)
    query = parse_qs(parts.query)
    path = f"{query['host'][0]}/.s.PGSQL.{query.get('port', [5432])[0]}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, HERE / "distance.py", str(listener.fileno()), path]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with running(command, pass_fds=[listener.fileno()], **pipes) as proxy:

            def count_round_trips():
                proxy.stdin.write(b"\n")
                return int(proxy.stdout.readline())

            port = listener.getsockname()[1]
            address = f"{parts.username}@127.0.0.1:{port}{parts.path}"
            yield f"postgresql://{address}?sslmode=disable", count_round_trips


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def measure(server, workload, entrant, is_distant):
    """Jobs a second from the first handler call, and round trips to PostgreSQL for 100 jobs."""
    jobs = WORKLOADS[workload][entrant]
    command = command_of(entrant)
    url = fresh_database(server)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tally = folder / "tally"
        tally.touch()
        env = os.environ | {
            "ENTRANT": entrant,
            "WORKLOAD": workload,
            "JOBS": str(jobs),
            "DATABASE_URL": url,
            "REDIS_PORT": free_port(),
            "TALLY": str(tally),
        }
        if entrant in ON_REDIS:
            redis = ["redis-server", "--bind", "127.0.0.1", "--port", env["REDIS_PORT"]]
            stack.enter_context(running(redis, cwd=folder, stdout=subprocess.DEVNULL))
            time.sleep(0.2)
        subprocess.run([*command, "fill"], env=env, check=True)
        with psycopg.connect(url, autocommit=True) as db:
            db.execute("create table ledger (number int); analyze")
        count_round_trips = int
        if is_distant:
            env["DATABASE_URL"], count_round_trips = stack.enter_context(at_a_distance(url))

        worker = stack.enter_context(running([*command, "work"], env=env))
        while not tally.stat().st_size:
            assert worker.poll() is None, f"{entrant} ran no job"
            time.sleep(0.001)
        trips_before = count_round_trips()
        before = tally.stat().st_size
        began = time.monotonic()
        while tally.stat().st_size < jobs and time.monotonic() - began < SECONDS:
            time.sleep(0.005)
        done = tally.stat().st_size - before
        seconds = time.monotonic() - began
        assert before + done <= jobs, f"{entrant} ran a job twice"
        return done / seconds, 100 * (count_round_trips() - trips_before) / done


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workloads", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument("--distant", action="store_true", help="PostgreSQL 1 ms away, and no Redis")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        server = PrivateServer(Path(folder, "postgres"))
        with server.running():
            for workload in args.workloads:
                report(server, workload, args)


def report(server, workload, args):
    entrants = ["postbox"] if args.alone else list(WORKLOADS[workload])
    if args.distant:
        entrants = [entrant for entrant in entrants if entrant not in ON_REDIS]
    rounds = [
        [measure(server, workload, entrant, args.distant) for entrant in entrants]
        for _ in range(args.rounds)
    ]
    cells = []
    ours = None
    for entrant, figures in zip(entrants, zip(*rounds, strict=True), strict=True):
        rate, trips = map(statistics.median, zip(*figures, strict=True))
        ours = ours or rate
        cell = f"{entrant} {rate:,.0f} ({ours / rate:.2f}x)"
        cells.append(f"{cell}, {trips:.1f} trips in 100 jobs" if args.distant else cell)
    print(f"{workload:12}", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
