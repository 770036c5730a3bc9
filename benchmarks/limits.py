"""Tries each stated limit just under and far over, against a real `postbox serve` with a cap on its
memory.

Run `python -m benchmarks.limits` on Linux. It exits with 1 if an answer is wrong, or a refusal is
slow.
"""

import gzip
import json
import re
import resource
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import anyio

from postbox import Context, Job, Postbox, batch
from postbox.database.private import PrivateServer
from postbox.queues.errors import DispatchError
from tests.project import Project

MIB = 2**20
MEMORY_CAP = 1024 * MIB
SLOWEST_REFUSAL = 5
MODULE = """
class Keep(Job):
    value: object = None
    async def handle(self, ctx): ...
"""


class Case(NamedTuple):
    title: str
    path: str
    statuses: tuple[int, ...]
    options: dict[str, Any]
    patience: float = SLOWEST_REFUSAL


async def endless() -> AsyncIterator[bytes]:
    for _ in range(4096):
        yield b" " * MIB
        await anyio.sleep(0)


async def dripping() -> AsyncIterator[bytes]:
    while True:
        yield b" "
        await anyio.sleep(0.5)


def job(value: str, **more: object) -> dict[str, Any]:
    return {
        "data": json.dumps({"name": "Keep", "delay": 3600, **more})[:-1]
        + f', "args": {{"value": {value}}}}}'
    }


def upload(content: object) -> dict[str, Any]:
    form = aiohttp.FormData()
    form.add_field("file", content, filename="list.txt")
    return {"data": form}


def cases() -> Iterator[Case]:
    jobs = "/api/jobs"
    imports = "/api/imports"
    push = "/websub/unknown"
    result = "/api/collector/jobs/1/complete"
    yield Case("arguments just under 1 MiB", jobs, (201,), job(f'"{"a" * (MIB - 20)}"'))
    yield Case("arguments 64 levels deep", jobs, (201,), job("[" * 63 + "]" * 63))
    yield Case("arguments 65 levels deep", jobs, (422,), job("[" * 64 + "]" * 64))
    yield Case("arguments 400,000 levels deep", jobs, (422,), job("[" * 400_000 + "]" * 400_000))
    yield Case("a queue name of 200", jobs, (201,), job("1", queue="q" * 200))
    yield Case("a queue name of 1,000,000", jobs, (422,), job("1", queue="q" * 10**6))
    yield Case("a job name of 1,000,000", jobs, (422,), job("1", name="n" * 10**6))
    # These two pass the size check, and are then refused for want of a subscription or a lease.
    yield Case("a push of 2 MiB", push, (403, 404), {"data": b" " * 2 * MIB})
    body = b'{"lease": "none", "result": {"id": "1", "username": "a"}}'
    yield Case("a collector's result of 2 MiB", result, (409,), {"data": body.ljust(2 * MIB)})
    row = b"https://www.youtube.com/@someone".ljust(103) + b"\n"
    yield Case(
        "an import of 500,000 rows in 49.6 MiB", imports, (202,), upload(row * 500_000), patience=60
    )
    yield Case("an import of 20,000,000 rows", imports, (413, 422), upload(b"a\n" * 20_000_000))
    yield Case("an upload of 4 GiB", imports, (413,), upload(endless()))
    bomb = gzip.compress(bytes(900 * MIB))
    for path in (jobs, push, result, imports):
        yield Case(
            f"4 GiB to {path}",
            path,
            (413,),
            {"data": endless(), "headers": {"Content-Type": "application/json"}},
        )
        headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
        yield Case(f"900 MiB as gzip to {path}", path, (413,), {"data": bomb, "headers": headers})
    yield Case("two bytes a second", push, (408,), {"data": dripping()}, patience=11)


class Member(Job):
    async def handle(self, ctx: Context) -> None: ...


async def try_all(url: str, token: str, database_url: str) -> bool:
    passed = True
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as session:
        for case in cases():
            start = time.perf_counter()
            async with session.post(case.path, **case.options) as response:
                detail = (await response.json()).get("detail", "")
            took = time.perf_counter() - start
            passed &= (right := response.status in case.statuses and took < case.patience)
            print(
                f"{'ok ' if right else 'BAD'} {took:6.2f} s  {case.title}: "
                f"{response.status} {detail[:90]}"
            )
    async with Postbox.connect(database_url) as box:
        for members in (1_000_000, 10_000_000):
            start = time.perf_counter()
            try:
                outcome = f"queued as {await box.dispatch(batch(*[Member()] * members))}"
            except (DispatchError, ValueError) as error:
                outcome = str(error)
            passed &= (right := outcome.startswith("queued") == (members == 1_000_000))
            print(
                f"{'ok ' if right else 'BAD'} {time.perf_counter() - start:6.2f} s "
                f" a batch of {members:,}: {outcome}"
            )
    return passed


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.environ |= {
            "POSTBOX_CREATORS__ENABLED": "true",
            "POSTBOX_YOUTUBE__SITE_URL": "http://127.0.0.1:1",
        }
        with (project.folder / "shop.py").open("a") as module:
            module.write(MODULE)
        try:
            host = project.serve()
            resource.prlimit(host.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            token = project.output("token:create", "--scope", "admin")
            passed = anyio.run(
                try_all, host.url, token, PrivateServer(project.folder / ".postbox").url()
            )
            peak = re.findall(
                r"VmHWM:\s+(\d+)", Path(f"/proc/{host.process.pid}/status").read_text()
            )[0]
            print(f"the server's peak memory: {int(peak) // 1024} MiB")
        finally:
            project.close()
    sys.exit(not passed)


if __name__ == "__main__":
    main()
