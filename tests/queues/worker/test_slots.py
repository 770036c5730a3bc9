import asyncio
from contextlib import suppress
from time import monotonic

from postbox import Job
from tests.queues.support import row


async def test_a_handler_that_swallows_its_cancellation_does_not_spin(open_box):
    class Swallows(Job):
        timeout = 0.05
        tries = 1

        async def handle(self, ctx):
            give_in_at = monotonic() + 1.4
            while monotonic() < give_in_at:
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.5)
                ctx.deps.append("round")
            await asyncio.Event().wait()

    box = await open_box(Swallows, deps=[])
    job_id = await box.dispatch(Swallows())
    await box.drain()
    assert len(box.deps) < 20
    assert "timed out" in (await row(box, job_id))["error"]
