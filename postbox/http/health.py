"""Probes for load balancers and orchestrators."""

import asyncio
from typing import Literal

import msgspec

from postbox.http.routing import Call, Problem, Routes

routes = Routes()
READY_TIMEOUT = 2


class Health(msgspec.Struct):
    status: Literal["ok"] = "ok"


@routes.get("/healthz", scope=None)
async def check_alive(call: Call) -> Health:
    """Whether the process is alive."""
    return Health()


@routes.get("/readyz", scope=None)
async def check_ready(call: Call) -> Health:
    """Whether it reaches the database, and is not shutting down."""
    if call.backend.stopping:
        raise Problem(503, "This process is shutting down.")
    # Not cancelled when late: asyncpg would then wait for a stalled server to confirm the cancellation.
    probe = asyncio.ensure_future(call.db.execute("select"))
    probe.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait_for(asyncio.shield(probe), READY_TIMEOUT)
    return Health()
