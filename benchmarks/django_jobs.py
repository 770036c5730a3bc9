"""Times a Django job that makes one ORM write, beside its peers, and a dispatch inside atomic().

Each entrant has a process for each core, and Celery also runs with four. Those of Postbox and of
the ORM alone have 20 threads. PostgreSQL has its stock, durable settings, and Redis has its own,
so it does not wait for the disk. Celery stores no results.

It needs redis-server and `make django6`. The first run installs the peers in .peers.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg

from benchmarks.peers.__main__ import PEERS, fresh_database
from benchmarks.workloads.__main__ import free_port, running
from postbox.database.private import PrivateServer
from postbox.queues.children.children import cores

PROJECT = Path(__file__).with_name("django_project")
DJANGO6 = Path(".venv/django6/bin/python")
PYTHON = PEERS / "django/bin/python"
PEER_PACKAGES = ["celery[redis]==5.7.0", "django-tasks-db==0.13.0"]
WARM_UP = 1  # seconds after the first row
WINDOW = 2.5
START_PATIENCE = 60
# Each entrant's jobs for one core, which must outlast the window.
KEEPING = {
    "postbox": 30_000,
    "postbox, exactly once": 15_000,
    "postbox, django.tasks": 25_000,
    "celery": 6_000,
    "celery, 4 a core": 6_000,
    "django-tasks-db": 2_000,
    "orm alone": 0,
}
CONNECTING = {"postbox": 1_500, "celery": 1_500, "django-tasks-db": 700, "orm alone": 0}


def install():
    if not DJANGO6.exists():
        sys.exit("Run `make django6` first.")
    if not PYTHON.with_name("celery").exists():
        venv = [DJANGO6, "-m", "venv", "--system-site-packages", PYTHON.parents[1]]
        subprocess.run(venv, check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "-q", *PEER_PACKAGES], check=True)


def workers_of(entrant):
    if entrant.startswith("celery"):
        processes = cores() * (1 if entrant == "celery" else 4)
        celery = [PYTHON, "-m", "celery", "--quiet", "--app", "bench.celery_app", "worker"]
        return [[*celery, "--concurrency", str(processes), "--without-mingle", "--without-gossip"]]
    command = {
        "django-tasks-db": ["django", "db_worker", "--no-startup-delay", "--verbosity", "0"],
        "orm alone": ["bench.roles", "write"],
    }.get(entrant, ["django", "postbox", "queue:work", "--quiet"])
    return [[PYTHON, "-m", *command]] * cores()


def environment(url, entrant, *, keeps_connections):
    return {
        "PATH": os.environ["PATH"],
        "DJANGO_SETTINGS_MODULE": "bench.settings",
        "DATABASE_URL": url,
        "ENTRANT": entrant,
        "KEEPS_CONNECTIONS": "yes" if keeps_connections else "",
        "REDIS_PORT": free_port(),
        "PYTHONWARNINGS": "ignore",  # Celery's, about running as root
    }


def measure(server, entrant, jobs, *, keeps_connections):
    """Rows a second, counted in the database."""
    url = fresh_database(server)
    env = environment(url, entrant, keeps_connections=keeps_connections)
    options = {"cwd": PROJECT, "env": env, "stdout": subprocess.DEVNULL}
    with ExitStack() as stack:
        if entrant.startswith("celery"):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            redis = ["redis-server", "--bind", "127.0.0.1", "--port", env["REDIS_PORT"]]
            stack.enter_context(running([*redis, "--dir", folder], **options))
        subprocess.run([PYTHON, "-m", "bench.roles", "fill", str(jobs)], check=True, **options)
        db = stack.enter_context(psycopg.connect(url, autocommit=True))
        db.execute("analyze")
        for command in workers_of(entrant):
            stack.enter_context(running(command, **options))

        def rows():
            return db.execute("select count(*) from public.bench_entry").fetchone()[0]

        deadline = time.monotonic() + START_PATIENCE
        while not rows():
            if time.monotonic() > deadline:
                sys.exit(f"{entrant} did not start.")
            time.sleep(0.05)
        time.sleep(WARM_UP)
        began = time.monotonic()
        first = rows()
        time.sleep(WINDOW)
        seconds = time.monotonic() - began
        last = rows()
    if last == jobs:
        sys.exit(f"{entrant} ran out of jobs. Raise --scale.")
    return (last - first) / seconds


def report(server, title, entrants, scale, *, keeps_connections):
    print(f"\n{title}, in jobs a second")
    ours = None
    for entrant, jobs in entrants.items():
        count = round(jobs * cores() * scale)
        rate = measure(server, entrant, count, keeps_connections=keeps_connections)
        ours = ours or rate
        print(f"  {entrant:24} {rate:8,.0f}   postbox is {ours / rate:5.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.django_jobs", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the jobs that are queued")
    args = parser.parse_args()
    install()
    with tempfile.TemporaryDirectory() as folder:
        server = PrivateServer(Path(folder, "postgres"))
        with server.running():
            env = environment(fresh_database(server), "postbox", keeps_connections=True)
            command = [PYTHON, "-m", "bench.roles", "dispatch"]
            subprocess.run(command, cwd=PROJECT, env=env, check=True)
            report(server, "Connections kept", KEEPING, args.scale, keeps_connections=True)
            report(server, "CONN_MAX_AGE = 0", CONNECTING, args.scale, keeps_connections=False)


if __name__ == "__main__":
    main()
