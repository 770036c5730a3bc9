"""A user's folder, in which tests run the real `postbox` command."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("postbox"))
JOBS = """
import asyncio
from contextlib import asynccontextmanager
from pathlib import Path
from postbox import Job

@asynccontextmanager
async def lifespan():
    yield {"greeting": "hello"}

class Greet(Job):
    name: str
    until: str = "."  # a file
    queue = "greetings"

    async def handle(self, ctx):
        while not Path(self.until).exists():
            await asyncio.sleep(0.01)
        async with ctx.transaction(complete=True):
            await ctx.db.execute("select")
        ctx.log.info("%s %s", ctx.deps["greeting"], self.name)
"""


def wait_until(condition, timeout=30):
    """For what other processes do, which sends us no event."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def free_port():
    """It is left in TIME_WAIT, so for a minute the system gives it to nobody else, while a
    server can still bind it.
    """
    with (
        socket.create_server(("127.0.0.1", 0)) as probe,
        socket.create_connection(probe.getsockname()),
    ):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.environ = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        self.environ |= {"POSTBOX_CREATORS__ENABLED": "false"}
        self._hosts = []
        (folder / "shop.py").write_text(JOBS)
        (folder / "config.toml").write_text('jobs = ["shop"]\n')

    def run(self, *arguments, input=None, **environ):
        options = {
            "cwd": self.folder,
            "env": self.environ | environ,
            "capture_output": True,
            "text": True,
        }
        return subprocess.run([COMMAND, *arguments], input=input, timeout=60, **options)

    def output(self, *arguments, **environ):
        result = self.run(*arguments, **environ)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def serve(self, port=None, stdout=None, **environ):
        """Returns once it listens."""
        host = Host(
            self, port or free_port(), self.folder / f"host-{len(self._hosts)}.log", stdout, environ
        )
        self._hosts.append(host)
        host.wait_for("Listening on")
        return host

    def close(self):
        for host in self._hosts:
            host.stop()


class Host:
    def __init__(self, project, port, log, stdout, environ):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.log = log
        environ = project.environ | {"POSTBOX_HTTP__PORT": str(port)} | environ
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [COMMAND, "serve"],
                cwd=project.folder,
                env=environ,
                stdout=stdout or file,
                stderr=file,
            )

    def wait_for(self, text):
        wait_until(lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert text in self.log.read_text(), self.log.read_text()

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        try:
            return self.process.wait(40)
        finally:
            self.process.kill()
