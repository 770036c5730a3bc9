"""Processes that follow a random script, and a worker for them: processes.py URL OPTIONS."""

import json
import logging
import sys
from contextlib import suppress

import anyio
import uvloop

from postbox import DatabaseAway, Fail, Job, JobFailed, Postbox, batch

TABLES = """
    create table calls (job bigint, place int, was_stored boolean);
    create table payments (job bigint, place int);
    create table events (id serial, job bigint, account int, what text);
"""
EVENT = "insert into events (job, account, what) values ($1, $2, $3)"
CALL = """
    insert into calls select $1, $2, exists (
        select from postbox.steps where job = $1 and name = 'call ' || $2::int and error is null)
    returning place
"""


class Child(Job):
    caller: int
    number: int

    async def handle(self, ctx):
        await ctx.sleep("nap", 0.02)
        if self.number < 0:
            raise Fail("negative")
        await ctx.send(self.caller, "child", self.number)
        return self.number


class Process(Job):
    """Returns what each action of its script gave."""

    account: int
    script: list[str]

    sequence_by = ("account",)
    tries = 0
    backoff = 0.02

    async def handle(self, ctx):
        async with ctx.transaction():
            await ctx.step("begin", ctx.db.execute, EVENT, ctx.id, self.account, "began")
        seen = [await getattr(self, action)(ctx, place) for place, action in enumerate(self.script)]
        ctx.on_success(EVENT, ctx.id, self.account, "ended")
        return seen

    async def call(self, ctx, place):
        async def work():
            await anyio.sleep(0.005)
            return await ctx.db.fetchval(CALL, ctx.id, place)

        return await ctx.step(f"call {place}", work)

    async def pay(self, ctx, place):
        async with ctx.transaction():
            insert = "insert into payments values ($1, $2) returning place"
            return await ctx.step("pay", ctx.db.fetchval, insert, ctx.id, place)

    async def stumble(self, ctx, place):
        if await ctx.step("attempt", lambda: ctx.attempt) == ctx.attempt:
            raise ConnectionError
        return place

    async def sleep(self, ctx, place):
        await ctx.sleep("nap", 0.05)
        return place

    async def receive(self, ctx, place):
        """Timeouts race with the message, which must arrive all the same."""
        for timeout in (0.05, 0.2):
            try:
                return await ctx.receive("word", timeout=timeout)
            except TimeoutError:
                continue
        return await ctx.receive("word")

    async def run(self, ctx, place):
        children = batch(*(Child(caller=ctx.id, number=number) for number in (0, place)))
        results = await ctx.run("children", children)
        heard = [await ctx.receive("child") for _ in results]
        return place if sorted(heard) == results == [0, place] else [heard, results]

    async def refund(self, ctx, place):
        try:
            await ctx.run("doomed", Child(caller=ctx.id, number=-1))
        except JobFailed:
            return await self.pay(ctx, place)


async def main(url, options):
    async with Postbox.connect(url, jobs=[Process, Child], pool_size=3) as box:
        while True:
            with suppress(DatabaseAway):  # it was started just as the database crashed
                await box.work(**options)
            await anyio.sleep(0.1)


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    uvloop.run(main(sys.argv[1], json.loads(sys.argv[2])))
