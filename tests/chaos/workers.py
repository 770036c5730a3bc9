"""The chaos run's worker processes, each of which is started again when it ends."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

COUNT = 3


class Workers:
    def __init__(self, url, evidence, sabotages):
        self._evidence = evidence
        self._command = [sys.executable, "-m", "tests.chaos.worker", url, evidence.folder]
        self._command += sabotages
        self.processes = [self._start() for _ in range(COUNT)]

    async def supervise(self):
        while True:
            for place, worker in enumerate(self.processes):
                if worker.poll() is not None:
                    self._evidence.exits.setdefault(worker.pid, time.monotonic())
                    self.processes[place] = self._start()
            await asyncio.sleep(0.02)

    def kill(self, worker):
        worker.kill()
        worker.wait()
        self._evidence.exits.setdefault(worker.pid, time.monotonic())

    def kill_all(self):
        for worker in self.processes:
            self.kill(worker)

    def _start(self):
        with (self._evidence.folder / "stderr").open("a") as errors:
            return subprocess.Popen(self._command, cwd=Path(__file__).parents[2], stderr=errors)
