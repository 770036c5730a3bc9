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
    async with asyncio.timeout(READY_TIMEOUT), call.box.db.acquire() as connection:
        try:
            await connection.execute("select")
        except asyncio.CancelledError:
            connection.terminate()  # or asyncpg waits for a stalled server to confirm the cancel
            raise
    return Health()
