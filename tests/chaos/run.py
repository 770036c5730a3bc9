"""Three workers and a live producer, under seeded faults. See python -m tests.chaos.run --help."""

import argparse
import asyncio
import math
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from postbox import Postbox
from tests.chaos import jobs, sabotage
from tests.chaos.checker import objections
from tests.chaos.evidence import Evidence
from tests.chaos.faults import KINDS, Faults
from tests.chaos.producer import Producer
from tests.chaos.servers import ROLE, Cluster
from tests.chaos.workers import Workers
from tests.queues.proxy import Proxy

SETTLE_PATIENCE = 40
UNENDED = "select count(*) from postbox.live where name <> 'Stranger' and name !~ 'Scheduled'"


async def run_chaos(evidence, job_count, plan, *, seed=1, aimed=True, sabotages=()):
    """Inflicts the faults that `plan` names, and returns the checker's objections."""
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(Cluster.running(evidence.folder / "postgres"))
        await prepare(cluster.primary.url, sabotages)
        proxies = [
            await stack.enter_async_context(Proxy(server.url).running())
            for server in (cluster.primary, cluster.standby)
        ]
        box = await stack.enter_async_context(Postbox.connect(cluster.url, jobs=jobs.JOBS))
        workers = Workers(url_through(proxies), evidence, sabotages)
        stack.callback(workers.kill_all)
        stack.callback(asyncio.create_task(workers.supervise()).cancel)

        producer = Producer(box, evidence, random.Random(seed))
        faults = Faults(
            cluster=cluster,
            proxies=proxies,
            workers=workers,
            producer=producer,
            evidence=evidence,
            rng=random.Random(seed),
            aimed=aimed,
            sabotages=sabotages,
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(producer.run(job_count, len(plan)))
            tasks.create_task(faults.inflict(plan))
        await settle(cluster.primary)
        connection = await cluster.primary.connect()
        stack.push_async_callback(connection.close)
        async with connection.transaction(isolation="repeatable_read"):
            return await objections(evidence, connection)


async def prepare(url, sabotages):
    async with Postbox.connect(url) as box:
        await box.migrate()
        await box.db.execute("create table effects (serial bigint)")
        await box.db.execute("select postbox.dispatch('Stranger')")
        await sabotage.prepare(sabotages, box.db)


def url_through(proxies):
    hosts = ",".join(f"127.0.0.1:{urlsplit(proxy.url).port}" for proxy in proxies)
    return f"postgresql://{ROLE}@{hosts}/postgres?sslmode=disable"


async def settle(server):
    """Waits for as long as jobs keep ending."""
    fewest = math.inf
    since = time.monotonic()
    while time.monotonic() - since < SETTLE_PATIENCE:
        left = await server.ask(UNENDED)
        if not left:
            return
        if left < fewest:
            fewest = left
            since = time.monotonic()
        await asyncio.sleep(0.1)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.run")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="of faults")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--sabotage",
        nargs="+",
        choices=sabotage.OBJECTIONS,
        default=(),
        help="break the engine, to see the checker object",
    )
    return parser.parse_args()


def report(evidence, found):
    kinds = dict(Counter(fault.kind for fault in evidence.faults))
    print(f"{len(evidence.accepted):,} jobs and {len(evidence.flows):,} flows through {kinds}")
    said = (evidence.folder / "stderr").read_text().splitlines()
    for line, count in Counter(line for line in said if line[:1].isalpha()).items():
        print(f"workers said {count} times: {line}")
    if not found:
        print("every promise held")
        return
    print(*evidence.faults, sep="\n")
    by_kind = {}
    for objection in found:
        by_kind.setdefault(re.sub(r"[\d.]+|, errors: .*", "", objection), []).append(objection)
    for alike in by_kind.values():
        print(*alike[:3], f"({len(alike):,} of this kind)", sep="\n")


def main():
    args = parse_arguments()
    plan = [args.kinds[number % len(args.kinds)] for number in range(args.faults)]
    random.Random(args.seed).shuffle(plan)
    options = {"seed": args.seed, "aimed": bool(args.sabotage), "sabotages": args.sabotage}
    with tempfile.TemporaryDirectory() as folder:
        evidence = Evidence(Path(folder))
        found = uvloop.run(run_chaos(evidence, args.jobs, plan, **options))
        report(evidence, found)
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
