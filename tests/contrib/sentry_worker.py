"""Runs jobs under Sentry, which patches the whole process, and prints the events that it sends."""

import asyncio
import json
import sys

import sentry_sdk

from postbox import Fail, Hold, Job, Limit, Postbox, Release
from postbox.contrib.sentry import PostboxIntegration

events = []


class Memory(sentry_sdk.Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            events.append(event)


class Charge(Job):
    card: str

    secret = ("card",)
    tries = 2
    backoff = 0

    def handle(self, ctx):
        last_digits = self.card[-6:]
        sentry_sdk.add_breadcrumb(message=f"charging {self.card}")
        sentry_sdk.set_tag("bank", "north")
        raise ValueError(f"declined {self.card}, of {len(last_digits)}")


class Slow(Job):
    timeout = 0.05

    async def handle(self, ctx):
        await asyncio.sleep(60)


class Refused(Job):
    order: int

    async def handle(self, ctx):
        raise Fail("no such order")


class Waits(Job):
    how: str

    async def handle(self, ctx):
        if self.how == "sleep":
            await ctx.sleep("night", 3600)
        raise Release(60) if self.how == "release" else Hold("bank", "closed", 60)


async def main(url, card):
    sentry_sdk.init("http://key@127.0.0.1/1", transport=Memory, integrations=[PostboxIntegration()])
    jobs = [Charge, Slow, Refused, Waits]
    async with Postbox.connect(url, jobs=jobs, limits={"bank": Limit(rate=9)}) as box:
        with sentry_sdk.isolation_scope():
            sentry_sdk.continue_trace({"sentry-trace": f"{'a' * 32}-{'b' * 16}"})
            waiting = [Waits(how=how) for how in ("sleep", "release", "hold")]
            await box.dispatch_many([Charge(card=card), Slow(), Refused(order=7), *waiting])
        await box.db.execute("select postbox.dispatch('Refused')")
        await box.drain(concurrency=1)
    print(json.dumps(events))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], input()))
