"""A user's job module, written to 0.1.0's docs. Run as a program, it queues work of every kind."""

import asyncio
import os
from pathlib import Path

from postbox import Fail, Job, JobFilter, Postbox, batch, chain

IS_UPGRADED = Path("upgraded")


class Step(Job):
    """Its label says how it behaves until the upgrade. After that, it succeeds."""

    label: str
    queue = "steps"
    tries = 2
    backoff = 300

    async def handle(self, ctx):
        ctx.log.info("running %s", self.label)
        if not IS_UPGRADED.exists():
            if self.label.endswith("fails"):
                raise Fail("on purpose")
            if self.label.endswith("retries"):
                raise RuntimeError("not yet")
            if self.label.endswith("hangs"):
                await asyncio.Event().wait()
        async with ctx.transaction(complete=True):
            await ctx.db.execute("insert into effects values ($1)", self.label)


class Unique(Step):
    unique = True


class Keyed(Job):
    label: str
    queue = "paused"
    without_overlapping = ("label",)

    async def handle(self, ctx):
        await ctx.db.execute("insert into effects values ($1)", self.label)


class Answer(Job):
    queue = "steps"

    async def handle(self, ctx):
        return {"answer": 42}


async def queue_work():
    async with Postbox.connect(os.environ["DATABASE_URL"], jobs=[Step, Unique, Keyed]) as box:
        await box.queues.pause("paused")
        for label in ("succeeds", "fails", "retries", "hangs"):
            await box.dispatch(Step(label=label))
        await box.dispatch(Answer())
        await box.dispatch(Keyed(label="keyed"))
        await box.dispatch(Step(label="ready"), queue="paused")
        await box.dispatch(Unique(label="scheduled"), delay=300)
        cancelled = await box.dispatch(Step(label="cancelled"), delay=300)
        await box.jobs.cancel(JobFilter(ids=[cancelled]))
        members = [Step(label=f"member {end}") for end in ("succeeds", "retries", "hangs")]
        inner = batch(*members, then=Step(label="then"), finally_=Step(label="finally"))
        await box.dispatch(chain(Step(label="first"), inner, Step(label="last")))
        await box.dispatch(chain(Step(label="link fails"), Step(label="after the failure")))


if __name__ == "__main__":
    asyncio.run(queue_work())
