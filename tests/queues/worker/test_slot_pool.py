import asyncio

from postbox import Job


async def test_keyed_jobs_are_not_passed_by_a_backlog_of_newer_plain_ones(open_box):
    class Keyed(Job):
        account: int
        without_overlapping = ("account",)

        async def handle(self, ctx):
            ctx.deps.append("keyed")

    class Plain(Job):
        async def handle(self, ctx):
            ctx.deps.append("plain")
            await asyncio.sleep(0.005)

    box = await open_box(Keyed, Plain, deps=[])
    await box.dispatch_many(Keyed(account=n) for n in range(40))
    await box.dispatch_many([Plain()] * 200)
    await box.travel(2)
    await box.drain(concurrency=4)
    assert box.deps[:80].count("keyed") == 40
