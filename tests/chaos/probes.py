"""Jobs that wait at a gate, so that a fault meets running jobs by design and not by luck."""

import os
import tempfile
from pathlib import Path

from tests.chaos import jobs
from tests.chaos.servers import eventually

PATIENCE = 40


class Probes:
    """A gate is a folder. Workers leave a file in it as each run starts and ends."""

    def __init__(self, folder, fault, serials, *, writing):
        self._gate = Path(tempfile.mkdtemp(prefix="gate-", dir=folder))
        kinds = [jobs.Probe, jobs.WritingProbe if writing else jobs.Probe]
        self.jobs = [
            kinds[serial % 2](serial=serial, fault=fault, gate=str(self._gate))
            for serial in serials
        ]

    def open(self):
        (self._gate / "open").touch()

    def pids(self):
        """Of the workers on which those that write have started."""
        serials = [job.serial for job in self.jobs if isinstance(job, jobs.WritingProbe)]
        marks = [mark for serial in serials for mark in self._gate.glob(f"started-*-{serial}-*")]
        return {int(mark.name.split("-")[1]) for mark in marks}

    def runs(self, event):
        return len(list(self._gate.glob(f"{event}-*")))

    async def have(self, event, patience=PATIENCE):
        """Waits until each has started, or ended, at least once."""

        def all_marked():
            serials = {mark.name.split("-")[2] for mark in self._gate.glob(f"{event}-*")}
            return len(serials) == len(self.jobs)

        return await eventually(all_marked, patience)


async def mark_runs(job, ctx, proceed):
    """The middleware that leaves those files."""
    if not isinstance(job, jobs.Probe):
        return await proceed()
    run = f"{os.getpid()}-{job.serial}-{os.urandom(4).hex()}"
    Path(job.gate, f"started-{run}").touch()
    try:
        return await proceed()
    finally:
        Path(job.gate, f"ended-{run}").touch()
