import asyncio
import ctypes
import socket
import struct
import sys
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import pytest

from postbox.database import UNREACHABLE, connections, create_pool

SO_ATTACH_FILTER = 26
RETURN = 6


def drop_every_packet(line):
    """Makes one of our own sockets deaf, so that the kernel no longer even acknowledges."""
    keep_no_bytes = ctypes.create_string_buffer(struct.pack("HBBI", RETURN, 0, 0, 0))
    line.setsockopt(
        socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(keep_no_bytes))
    )


@pytest.fixture
async def relay(postgres):
    """The test server over TCP. Gives its URL, and our end of each connection."""
    (folder,) = parse_qs(urlsplit(postgres.url()).query)["host"]
    lines = []
    writers = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def serve(reader, writer):
        server_reader, server_writer = await asyncio.open_unix_connection(f"{folder}/.s.PGSQL.5432")
        lines.append(writer.get_extra_info("socket"))
        writers.extend((writer, server_writer))
        await asyncio.gather(copy(reader, server_writer), copy(server_reader, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    yield f"postgresql://postbox@127.0.0.1:{server.sockets[0].getsockname()[1]}/postgres", lines
    server.close()
    for writer in writers:
        writer.close()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep their own timing")
async def test_statements_end_when_the_other_end_vanishes_and_the_pool_recovers(relay, monkeypatch):
    monkeypatch.setattr(connections, "SILENCE", 1)
    url, lines = relay
    pool = await create_pool(url, size=3)
    async with pool.acquire() as holder, pool.acquire() as waiter, pool.acquire() as idle:
        await holder.execute("select pg_advisory_lock(48151623)")
        under_way = asyncio.create_task(waiter.execute("select pg_advisory_lock(48151623)"))
        while not await idle.fetchval(
            "select count(*) from pg_locks where objid = 48151623 and not granted"
        ):
            await asyncio.sleep(0.01)
        for line in lines[1:]:
            drop_every_packet(line)
        outcomes = await asyncio.gather(under_way, idle.execute("select"), return_exceptions=True)
        assert [isinstance(outcome, UNREACHABLE) for outcome in outcomes] == [True, True]
        assert await holder.fetchval("select 1") == 1  # it was as quiet, but still answered probes
    assert await asyncio.gather(*(pool.fetchval("select 1") for _ in range(3))) == [1] * 3
    pool.terminate()
