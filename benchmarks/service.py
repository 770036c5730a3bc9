"""The service's own costs: command start-up, idling, dispatch over HTTP, and start-up with a long
backlog.

Run `python -m benchmarks.service [commands] [idle] [http] [backlog]` on Linux. It uses a private
database in a temporary folder, with default settings and the built-in jobs.
"""

import asyncio
import inspect
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

import uvloop

from postbox import Context, Job, Postbox
from postbox.database.private import PrivateServer
from tests.project import COMMAND, Host, Project

IDLE_SECONDS = 20
HTTP_CLIENTS = 50
HTTP_SECONDS = 3


def commands(project: Project, host: Host) -> None:
    def median(*command: str) -> float:
        times = []
        for _ in range(11):
            start = time.perf_counter()
            subprocess.run(
                command,
                cwd=project.folder,
                env=project.environ,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    bare = median(sys.executable, "-c", "pass")
    print(f"python -c pass: {bare:.3f} s")
    own = ["dispatch", "Greet", '{"name": "Ada"}', "--delay=3600"]
    built_in = ["dispatch", "RefreshSocialProfile", '{"profile_id": 1}', "--delay=3600"]
    large = ["dispatch", "Greet", json.dumps({"name": _text(100_000)}), "--delay=3600"]
    for label, arguments in {
        "--help": ["--help"],
        "dispatch": own,
        "100 KB": large,
        "built-in job": built_in,
    }.items():
        took = median(COMMAND, *arguments)
        print(f"postbox, {label}: {took:.3f} s, {took / bare:.1f}x")


def idle(project: Project, host: Host) -> None:
    process = Path(f"/proc/{host.process.pid}")
    postmaster = (project.folder / ".postbox/data/postmaster.pid").read_text().split()[0]

    def cpu_seconds(*pids: object) -> float:
        threads = [thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir()]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    time.sleep(3)
    backends = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
    before = cpu_seconds(host.process.pid), cpu_seconds(*backends)
    time.sleep(IDLE_SECONDS)
    own = cpu_seconds(host.process.pid) - before[0]
    database = cpu_seconds(*backends) - before[1]
    resident = int(re.findall(r"VmRSS:\s+(\d+)", (process / "status").read_text())[0]) * 1024 / 1e6
    print(
        f"idle: {resident:.0f} MB, {own / IDLE_SECONDS:.2%} of a core (and "
        f"PostgreSQL {database / IDLE_SECONDS:.2%})"
    )


def http(project: Project, host: Host) -> None:
    """The jobs also run meanwhile, in the same process."""
    token = project.output("token:create", "--scope", "dispatch")
    health = uvloop.run(_rate(host.port, b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"))
    print(f"GET /healthz: {health:,.0f}/s")
    for size in (0, 20_000):
        body = json.dumps({"name": "Nothing", "args": {"number": 1, "text": _text(size)}})
        headers = f"Host: a\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
        jobs = uvloop.run(
            _rate(host.port, f"POST /api/jobs HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
        )
        print(f"POST /api/jobs, {size:,} bytes of text: {jobs:,.0f}/s, {jobs / health:.0%} of that")


def _text(length: int) -> str:
    return random.Random(1).randbytes(length // 2).hex()


async def _rate(port: int, request: bytes) -> float:
    """Bare sockets, because a full HTTP client would be slower than the server."""

    async def client() -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        answered = 0
        while time.perf_counter() < start + HTTP_SECONDS:
            writer.write(request)
            reply = await reader.readuntil(b"}")
            assert reply.startswith(b"HTTP/1.1 20"), reply
            answered += 1
        writer.close()
        return answered

    start = time.perf_counter()
    return sum(await asyncio.gather(*(client() for _ in range(HTTP_CLIENTS)))) / (
        time.perf_counter() - start
    )


def backlog(project: Project, host: Host) -> None:
    host.stop()
    with PrivateServer(project.folder / ".postbox").running() as url:
        uvloop.run(_fill(url))
        start = time.perf_counter()
        host = project.serve()
        urlopen(f"{host.url}/readyz").close()
        print(f"start to ready with 1,000,000 jobs waiting: {time.perf_counter() - start:.2f} s")
        host.stop()


async def _fill(url: str) -> None:
    async with Postbox.connect(url) as box:
        for _ in range(10):
            await box.dispatch_many(Nothing(number=number) for number in range(100_000))


class Nothing(Job):
    number: int
    text: str = ""

    async def handle(self, ctx: Context) -> None: ...


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.environ["POSTBOX_CREATORS__ENABLED"] = "true"
        with (project.folder / "shop.py").open("a") as module:
            module.write(f"\nfrom postbox import Context\n{inspect.getsource(Nothing)}")
        try:
            host = project.serve()
            for measure in (commands, idle, http, backlog):
                if measure.__name__ in sys.argv or len(sys.argv) == 1:
                    measure(project, host)
        finally:
            project.close()


if __name__ == "__main__":
    main()
