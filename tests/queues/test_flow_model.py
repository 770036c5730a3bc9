"""Random nested flows, run among failures, cancellations and killed workers, and checked against
a plain model.
"""

import asyncio
import itertools
import random
from dataclasses import dataclass, field

import pytest

from postbox import JobFilter, batch, chain
from tests.queues.process_jobs import RUNS, Member
from tests.queues.support import settled, until


@dataclass
class Node:
    label: str
    kind: str
    members: list = field(default_factory=list)
    allow_failures: bool = False

    def work(self):
        if self.kind == "job":
            return Member(label=self.label)
        members = [member.work() for member in self.members]
        catch = Member(label=f"{self.label}.catch")
        if self.kind == "chain":
            return chain(*members, catch=catch, name=self.label)
        then = Member(label=f"{self.label}.then")
        finally_ = Member(label=f"{self.label}.finally")
        return batch(
            *members,
            then=then,
            catch=catch,
            finally_=finally_,
            allow_failures=self.allow_failures,
            name=self.label,
        )

    def nodes(self):
        return [self, *(node for member in self.members for node in member.nodes())]


def grow(rng, labels, depth=0):
    if depth and rng.random() < 0.25 + 0.25 * depth:
        return Node(next(labels), "job")
    kind = rng.choice(["chain", "batch"])
    members = [grow(rng, labels, depth + 1) for _ in range(rng.choice([0, 1, 2, 3, 3, 4]))]
    return Node(next(labels), kind, members, kind == "batch" and rng.random() < 0.4)


def check(node, jobs, flows, *, first_round):
    """The node's outcome as the model derives it from its jobs' states.

    Asserts that the engine agrees.
    """
    if node.kind == "job":
        (job,) = jobs[node.label]
        return job["state"]
    outcomes = [check(member, jobs, flows, first_round=first_round) for member in node.members]
    flow = flows[node.label]
    called = {
        name: len(jobs.get(f"{node.label}.{name}", ())) for name in ("then", "catch", "finally")
    }
    started = flow["started_at"] is not None
    assert [flow[state] for state in ("succeeded", "failed", "cancelled")] == [
        outcomes.count(state) for state in ("succeeded", "failed", "cancelled")
    ], node.label
    assert called["finally"] == (started and node.kind == "batch"), node.label
    assert called["then"] == (
        started and node.kind == "batch" and set(outcomes) <= {"succeeded"}
    ), node.label
    assert called["catch"] == ("failed" in outcomes) if first_round else called["catch"] <= 1, (
        node.label
    )
    if node.kind == "chain":
        for earlier, later, outcome in zip(node.members, node.members[1:], outcomes, strict=False):
            starts = [
                job["started_at"]
                for each in later.nodes()
                for job in jobs.get(each.label, ())
                if job["started_at"]
            ]
            assert outcome == "succeeded" or not starts, node.label
            if first_round and starts:
                assert (jobs[earlier.label][0] if earlier.kind == "job" else flows[earlier.label])[
                    "finished_at"
                ] <= min(starts)
    if "failed" in outcomes and not node.allow_failures:
        assert flow["state"] == "failed", node.label
    elif not started or ("cancelled" in outcomes and not node.allow_failures):
        assert flow["state"] == "cancelled", node.label
    else:
        assert flow["state"] == "succeeded" or ("cancelled" in outcomes and flow["halted_by"]), (
            node.label
        )
    return flow["state"]


async def check_all(box, roots, **options):
    jobs = {}
    for job in await box.db.fetch("select *, args ->> 'label' as label from postbox.jobs"):
        jobs.setdefault(job["label"], []).append(job)
    flows = {flow["name"]: flow for flow in await box.db.fetch("select * from postbox.flows")}
    return [check(root, jobs, flows, **options) for root in roots]


@pytest.mark.parametrize("seed", [1, 2])
async def test_random_flows_settle_as_the_model_says(open_box, workers, database_url, seed):
    rng = random.Random(seed)
    labels = (f"n{n}" for n in itertools.count())
    roots = [grow(rng, labels) for _ in range(60)]
    leaves = [node.label for root in roots for node in root.nodes() if node.kind == "job"]
    box = await open_box(Member)
    await box.db.execute(RUNS)
    await box.db.execute(
        "insert into broken select unnest($1::text[])", rng.sample(leaves, len(leaves) // 10)
    )
    await box.dispatch_many([root.work() for root in roots])
    ids = [job_id for (job_id,) in await box.db.fetch("select id from postbox.live order by id")]
    doomed = rng.sample(ids, len(ids) // 20)
    # The rest race the workers, and may all come too late.
    await box.jobs.cancel(JobFilter(ids=doomed[::2]))

    await box.queues.pause("default")  # or the first to start may leave nothing to the other
    victim = workers.start(database_url, concurrency=8)
    _ = workers.start(database_url, concurrency=4)
    await until(lambda: box.db.fetchval("select count(*) = 2 from postbox.processes"))
    await box.queues.resume("default")
    await until(lambda: box.db.fetchval("select count(*) from runs where pid = $1", victim.pid))
    for job_id in doomed[1::2]:
        await box.jobs.cancel(JobFilter(ids=[job_id]))
        await asyncio.sleep(0.002)
    victim.kill()
    await settled(box)
    assert set(await check_all(box, roots, first_round=True)) == {
        "succeeded",
        "failed",
        "cancelled",
    }

    await box.db.execute("truncate broken")
    await box.jobs.retry(JobFilter())
    await settled(box)
    assert set(await check_all(box, roots, first_round=False)) == {"succeeded"}
    assert (
        await box.db.fetchval("select count(*) from postbox.jobs where state <> 'succeeded'") == 0
    )
