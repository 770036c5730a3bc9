"""The first process of each child. It forks the one that runs jobs, and later kills all of it.

It runs no user code, so it acts even while a handler holds the GIL.
"""

import ctypes
import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

LOOK_EVERY = 0.1
KILL_PATIENCE = 5  # a process of another user cannot be killed
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
# A process manager may send these to every process of a service. Running jobs get their grace.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(worker: int, lifeline: int, line: int) -> None:
    """`lifeline` becomes readable when the worker dies, or wants the child dead."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # unlike SIG_IGN, programs do not inherit this
    _prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans, daemons too, become this process's children
    runner = os.fork()
    if not runner:
        os.close(lifeline)
        _become_runner(line)
    os.close(line)
    with suppress(OSError):  # the runner does the same, and either may be first
        os.setpgid(runner, runner)
    statuses: dict[int, int] = {}
    while runner not in statuses and os.getppid() == worker:
        if select.select([lifeline], [], [], LOOK_EVERY)[0]:
            break
        statuses = _reap()[0]
    statuses = _kill_all(runner) | statuses
    code = os.waitstatus_to_exitcode(statuses.get(runner, 0))
    os._exit(code if code >= 0 else 128 - code)


def _become_runner(line: int) -> None:
    os.setpgid(0, 0)
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.register_at_fork(after_in_child=_restore_signals)

    from postbox.queues.children.child import serve

    serve(line)
    os._exit(0)


def _restore_signals() -> None:
    """A handler's own forks must be stoppable, as `multiprocessing` expects."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def _kill_all(runner: int) -> dict[int, int]:
    """Kills the runner's group, then those that left it, and returns how each ended."""
    with suppress(OSError):
        os.killpg(runner, signal.SIGKILL)
    statuses: dict[int, int] = {}
    deadline = time.monotonic() + KILL_PATIENCE
    while time.monotonic() < deadline:
        ended, any_left = _reap()
        statuses |= ended
        if not any_left:
            break
        for pid in _own_children():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)
    return statuses


def _reap() -> tuple[dict[int, int], bool]:
    """The statuses of the children that have ended, and whether any other is left."""
    statuses: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return statuses, False
        if not pid:
            return statuses, True
        statuses[pid] = status


def _own_children() -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            after_name = (process / "stat").read_bytes().rpartition(b")")[2]
            if int(after_name.split()[1]) == os.getpid():
                found.append(int(process.name))
    return found


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
