"""Jobs for child processes, which must be able to import them."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextvars import ContextVar
from pathlib import Path

from postbox import DispatchError, Job, Release

tenant = ContextVar("tenant", default=None)


class InChild(Job):
    process = True
    tries = 1


class Pid(InChild):
    def handle(self, ctx):
        return os.getpid()


class Noisy(InChild):
    def handle(self, ctx):
        print("from Python")
        subprocess.run("echo from a tool; cat", shell=True, check=True)
        ctx.log.info("read %r", sys.stdin.read())


class Talks(InChild):
    def handle(self, ctx):
        ctx.progress(1, 2)
        try:
            ctx.dispatch(Pid(), delay=-1)
        except DispatchError:
            return [ctx.dispatch(Pid(), queue="later"), ctx.wait(ctx.results), ctx.is_last_try]


class Writes(InChild):
    fails: bool

    def handle(self, ctx):
        ctx.on_success("insert into effects values ($1)", ctx.id)
        ctx.on_success(Pid(), queue="later")
        if self.fails:
            raise ValueError("no")


class Tree(InChild):
    """Starts a shell's background job and a daemon, and then holds the GIL."""

    path: str

    def handle(self, ctx):
        pids = [os.getpid()]
        for own_session in (False, True):
            command = "sleep 100 >/dev/null 2>&1 & echo $!"
            pids.append(
                int(subprocess.check_output(command, shell=True, start_new_session=own_session))
            )
        Path(self.path).write_text(" ".join(map(str, pids)))
        ctypes.PyDLL(None).sleep(100)


class BriefTree(Tree):
    timeout = 1


class Gated(InChild):
    """Runs until the file exists."""

    path: str

    def handle(self, ctx):
        ctx.progress(1, 2)
        while not Path(self.path).exists():
            time.sleep(0.01)


class Hasty(Pid):
    timeout = 0.3


class Stubborn(Exception):
    def __init__(self, one, two):
        super().__init__(f"{one} {two}")


class Ends(InChild):
    how: str

    def handle(self, ctx):
        match self.how:
            case "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "exits":
                os._exit(3)
            case "stubborn":
                raise Stubborn("cannot be", "unpickled")
            case "lambda":
                return lambda: None
            case "db":
                ctx.db.execute("select")
            case "release":
                raise Release(100)
        return None


class Tenant(InChild):
    def handle(self, ctx):
        before = tenant.get()
        tenant.set("acme")
        return [os.getpid(), before]


class Forks(InChild):
    def handle(self, ctx):
        signal.raise_signal(signal.SIGTERM)  # as systemd sends it to all of a service
        fork = multiprocessing.get_context("fork").Process(target=time.sleep, args=(100,))
        fork.start()
        while fork.is_alive():
            fork.terminate()
            fork.join(0.05)
        return fork.exitcode


JOBS = [Pid, Noisy, Talks, Writes, Tree, BriefTree, Gated, Hasty, Ends, Tenant, Forks]
