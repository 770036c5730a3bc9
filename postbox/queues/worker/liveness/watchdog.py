"""A small process that keeps a worker's lease while one of its jobs holds the interpreter's lock.

It hears the worker's heartbeat on its standard input, and imports Postbox only if that stops. It
does nothing for a worker that was stopped by a signal, since that may never go on.
"""

from __future__ import annotations

import json
import os
import select
import signal
import struct
import sys
from pathlib import Path
from time import monotonic

BEAT = struct.Struct("dd?")  # the last renewal, the latest that a job may end, whether it has any
RENEWAL = struct.Struct("d")

# Shares of the lease.
CHECK_EVERY = 0.05
STEP_IN_AFTER = 0.15
RENEW_EVERY = 0.2
KILL_AFTER = 0.95
LEAST_SILENCE = 2  # seconds before a kill: on a busy host, a thread may just be late


class Watchdog:
    def __init__(self, url: str, process: int, seconds: float, worker: int) -> None:
        self._url = url
        self._process = process
        self._seconds = seconds
        self._worker = worker
        self._heard_at = monotonic()
        self._renewed_at = monotonic()
        self._patient_until = float("inf")
        self._holds_jobs = False

    def run(self) -> None:
        while os.getppid() == self._worker:
            began = monotonic()
            if select.select([0], [], [], self._seconds * CHECK_EVERY)[0]:
                beat = os.read(0, BEAT.size)
                if not beat:
                    return
                renewed_at, self._patient_until, self._holds_jobs = BEAT.unpack(beat)
                self._renewed_at = max(self._renewed_at, renewed_at)
                self._heard_at = monotonic()
            elif monotonic() - began > self._seconds / 2 or _is_stopped(self._worker):
                self._heard_at = monotonic()  # it has had no chance
            elif monotonic() - self._heard_at > self._seconds * STEP_IN_AFTER:
                self._step_in()

    def _step_in(self) -> None:
        from postbox.queues.worker.liveness.exit_notes import leave_note

        now = monotonic()
        if now - self._renewed_at < self._seconds * RENEW_EVERY:
            return
        is_overdue = now > max(self._patient_until, self._heard_at + LEAST_SILENCE) + self._seconds
        if is_overdue and self._ask("holds_jobs", self._process):
            self._kill("a job has held the interpreter past its timeout")
        elif self._ask("renew", self._process, self._seconds, None):
            self._renewed_at = now
            os.write(1, RENEWAL.pack(now))
        elif self._holds_jobs and self._has_run_out():
            leave_note(self._process)
            self._kill("the lease cannot be renewed, and a job holds the interpreter")

    def _has_run_out(self) -> bool:
        now = monotonic()
        is_silent = now - self._heard_at > LEAST_SILENCE and not select.select([0], [], [], 0)[0]
        return is_silent and now - self._renewed_at > self._seconds * KILL_AFTER

    def _ask(self, name: str, *args: object) -> bool:
        """Runs one of the lease's statements. Trouble with the database is a no."""
        import asyncio

        from postbox.database import Queries
        from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool
        from postbox.queues.worker.status import TROUBLE

        query = getattr(Queries(str(Path(__file__).with_name("lease.py"))), name)

        async def ask() -> bool:
            pool = EnginePool(self._url)
            patience = max(self._seconds * RENEW_EVERY, 1)
            try:
                async with asyncio.timeout(patience):
                    db = EngineDatabase(pool, PATIENT, silence=patience)
                    return bool(await db.fetchval(query, *args))
            except (*TROUBLE, TimeoutError):
                return False
            finally:
                pool.close()

        return asyncio.run(ask())

    def _kill(self, why: str) -> None:
        print(f"postbox: killing worker {self._worker}: {why}", file=sys.stderr)
        os.kill(self._worker, signal.SIGKILL)


def _is_stopped(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] in b"Tt"
    except OSError:  # not Linux
        return False


def main() -> None:
    with open(0, "rb", buffering=0, closefd=False) as beats:
        line = beats.readline()
    if line:
        orders = json.loads(line)
        sys.path[:] = orders.pop("path")
        Watchdog(**orders).run()


if __name__ == "__main__":
    main()
