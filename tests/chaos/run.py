"""Three workers and a live producer, under seeded faults. The long run: python -m tests.chaos.run --help."""

import argparse
import asyncio
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import uvloop

from postbox import Postbox, batch, chain
from postbox.database.private import PrivateServer
from postbox.queues.runtime.connections import BROKEN
from tests.chaos import jobs
from tests.chaos.checker import Evidence, Fault, objections
from tests.queues.proxy import Proxy

FAULTS = ("kill", "freeze", "terminate", "crash", "stall", "cut")
SABOTAGE = {
    "limit": ("postbox.charge", "charged = _use.charged,", "charged = '{}',"),
    "callback": (
        "postbox.call_back",
        "_flow.callbacks ? _which and",
        "_flow.callbacks ? _which and _which <> 'finally' and",
    ),
}


class Chaos:
    def __init__(self, folder, seed, sabotage=None):
        self.folder, self.sabotage = folder, sabotage
        self.rng = random.Random(seed)
        self.server = PrivateServer(folder / "postgres")
        self.evidence = Evidence(folder)
        self.workers = [None] * 3
        self.flows = itertools.count()

    async def run(self, job_count, fault_count, kinds=FAULTS):
        with self.server.running() as url:
            async with (
                Proxy(url).running() as self.proxy,
                Postbox.connect(url, jobs=jobs.JOBS) as self.box,
            ):
                await self.prepare()
                supervisor = asyncio.create_task(self.supervise())
                try:
                    plan = [kinds[n % len(kinds)] for n in range(fault_count)]
                    self.rng.shuffle(plan)
                    async with asyncio.TaskGroup() as tasks:
                        tasks.create_task(self.produce(job_count, fault_count))
                        tasks.create_task(self.inflict(plan))
                    await self.settle()
                finally:
                    supervisor.cancel()
                    for worker in self.workers:
                        worker.kill()
                        worker.wait()
                return await objections(self.evidence, self.box.db)

    async def prepare(self):
        await self.box.migrate()
        await self.box.db.execute("create table effects (job bigint)")
        await self.box.db.execute("select postbox.dispatch('Stranger')")
        if self.sabotage in SABOTAGE:
            function, *edits = SABOTAGE[self.sabotage]
            source = await self.box.db.fetchval(
                "select pg_get_functiondef($1::text::regproc)", function
            )
            for old, new in zip(edits[::2], edits[1::2], strict=True):
                assert old in source
                source = source.replace(old, new)
            await self.box.db.execute(source)

    async def supervise(self):
        while True:
            for place, worker in enumerate(self.workers):
                if worker is None or worker.poll() is not None:
                    if worker:
                        self.evidence.exits.setdefault(worker.pid, time.monotonic())
                    command = [
                        sys.executable,
                        "-m",
                        "tests.chaos.jobs",
                        self.proxy.url,
                        self.folder,
                        str(self.sabotage),
                    ]
                    with (self.folder / "stderr").open("a") as errors:
                        self.workers[place] = subprocess.Popen(
                            command, cwd=Path(__file__).parents[2], stderr=errors
                        )
            await asyncio.sleep(0.05)

    async def produce(self, count, fault_count):
        """Spreads the jobs over the faults. A dispatch that was not acknowledged is not counted."""
        rng, per_fault = random.Random(self.rng.random()), count / fault_count
        while len(self.evidence.accepted) < count or len(self.evidence.faults) < fault_count:
            await asyncio.sleep(0.15)
            behind = per_fault * (len(self.evidence.faults) + 1) - len(self.evidence.accepted)
            size = max(100, int(min(behind, 2 * per_fault) / 3))
            flow = next(self.flows)
            work = [
                jobs.Plain(seconds=0.3),
                jobs.Flaky(),
                jobs.Scarce(seconds=0.03),
                jobs.Unique(key=rng.randrange(3), seconds=0.2),
            ]
            work += [jobs.Effect()] * 10 + [jobs.Rated()] * (10 if self.sabotage == "limit" else 2)
            work += [jobs.Chunked()] * (size // 10) + [jobs.Plain()] * (size - size // 10)
            with suppress(*BROKEN):
                *ids, _ = await self.box.dispatch_many([*work, nested_flow(flow)])
                self.evidence.accepted.update(ids)
                self.evidence.flows.append(flow)

    async def inflict(self, plan):
        while len(list(self.folder.glob("*.log"))) < 3 or not all(
            log.stat().st_size for log in self.folder.glob("*.log")
        ):
            await asyncio.sleep(0.05)
        for kind in plan:
            await asyncio.sleep(self.rng.uniform(0.3, 1))
            worker = (
                await self.amid_an_effect()
                if self.sabotage == "fencing"
                else self.rng.choice(self.workers)
            )
            began = time.monotonic()
            long_enough_to_lose_a_lease = self.rng.random() < 0.4 or self.sabotage == "fencing"
            await getattr(self, kind)(
                worker, jobs.LEASE * (1.7 if long_enough_to_lose_a_lease else 0.2)
            )
            self.evidence.faults.append(Fault(kind, worker.pid, began, time.monotonic()))

    async def amid_an_effect(self):
        """The worker that last began an effect which is still under way."""
        while True:
            runs = itertools.chain.from_iterable(self.evidence.runs()["Effect"].values())
            by_pid = {worker.pid: worker for worker in self.workers}
            if under_way := [run for run in runs if run.how == "lost" and run.pid in by_pid]:
                return by_pid[max(under_way).pid]
            await asyncio.sleep(0.02)

    async def kill(self, worker, _):
        worker.kill()
        worker.wait()
        self.evidence.exits.setdefault(worker.pid, time.monotonic())

    async def terminate(self, worker, _):
        worker.terminate()

    async def freeze(self, worker, seconds):
        worker.send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        worker.send_signal(signal.SIGCONT)

    async def crash(self, *_):
        os.kill(int((self.server.data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
        while not self.server.has_died():
            await asyncio.sleep(0.01)
        await asyncio.to_thread(self.server.start)

    async def stall(self, _, seconds):
        self.proxy.flowing.clear()
        await asyncio.sleep(seconds)
        self.proxy.flowing.set()

    async def cut(self, *_):
        self.proxy.cut()

    async def settle(self):
        """Waits for as long as jobs keep ending."""
        fewest, since = float("inf"), time.monotonic()
        while time.monotonic() - since < 30:
            if not (
                left := await self.box.db.fetchval(
                    "select count(*) from postbox.live where name <> 'Stranger'"
                )
            ):
                return
            if left < fewest:
                fewest, since = left, time.monotonic()
            await asyncio.sleep(0.1)


def nested_flow(flow):
    def link(label):
        return jobs.Link(flow=flow, label=label)

    middle = batch(
        link("b"),
        chain(link("c"), link("d")),
        then=link("then"),
        catch=link("catch"),
        finally_=link("finally"),
    )
    return chain(link("a"), middle, link("e"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.run")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--sabotage",
        choices=["fencing", *SABOTAGE],
        help="break the engine, to see the checker object",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chaos = Chaos(Path(folder), args.seed, args.sabotage)
        found = uvloop.run(chaos.run(args.jobs, args.faults))
        faults = Counter(fault.kind for fault in chaos.evidence.faults)
        print(
            f"{len(chaos.evidence.accepted):,} jobs and {len(chaos.evidence.flows):,} flows through {dict(faults)}"
        )
        errors = Counter(
            line for line in Path(folder, "stderr").read_text().splitlines() if line[:1].isalpha()
        )
        print(*(f"workers said {count} times: {line}" for line, count in errors.items()), sep="\n")
    print(*found[:30] or ["every promise held"], sep="\n")
    sys.exit(bool(found))
