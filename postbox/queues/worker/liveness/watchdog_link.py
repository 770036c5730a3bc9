"""The worker's side of its watchdog."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress

from postbox.queues.worker.liveness import watchdog


class WatchdogLink:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._renewed_at = 0.0

    def start(self, url: str, process: int, seconds: float) -> None:
        child = subprocess.Popen(
            [sys.executable, "-P", watchdog.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # so that Ctrl-C does not reach it
        )
        assert child.stdin and child.stdout
        orders = {"url": url, "process": process, "seconds": seconds, "worker": os.getpid()}
        with suppress(BrokenPipeError):
            child.stdin.write(json.dumps(orders | {"path": sys.path}, default=str).encode() + b"\n")
        os.set_blocking(child.stdin.fileno(), False)
        os.set_blocking(child.stdout.fileno(), False)
        self._child = child

    def beat(self, renewed_at: float, patient_until: float, *, holds_jobs: bool) -> None:
        with self._lock, suppress(BrokenPipeError):
            if self._child and self._child.stdin:
                self._child.stdin.write(watchdog.BEAT.pack(renewed_at, patient_until, holds_jobs))

    def renewed_at(self) -> float:
        """When the watchdog last renewed the lease."""
        with self._lock:
            while self._child and self._child.stdout:
                report = self._child.stdout.read(watchdog.RENEWAL.size)
                if not report:
                    break
                (self._renewed_at,) = watchdog.RENEWAL.unpack(report)
            return self._renewed_at

    def stop(self) -> None:
        with self._lock:
            if self._child:
                with self._child:
                    self._child.kill()
                self._child = None
