"""Signed pushes, each committed before its answer, must reach a quarter of the rate of /healthz.

Every push names a new video, so it also queues a fetch. There is no API key, so those fetches wait.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

import aiohttp
import uvloop

from benchmarks.collectors.server import running_server
from benchmarks.youtube.seeding import seed, subscription_of
from postbox.handlers.youtube.standin import YouTubeStandIn, documents

CHANNELS = 5000
REQUESTS = 15_000
CLIENTS = 50

Request = tuple[str, str, dict[str, str], bytes]


async def with_aiohttp(url: str, requests: Iterable[Request]) -> None:
    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        for method, path, headers, body in requests:
            async with session.request(
                method, path, headers=headers, data=body or None
            ) as response:
                await response.read()


async def with_bare_socket(url: str, requests: Iterable[Request]) -> None:
    """Far cheaper than the server, so that only the server's cost shows."""
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
    for method, path, headers, body in requests:
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: a\r\nContent-Length: "
            f"{len(body)}\r\n{fields}\r\n".encode()
            + body
        )
        reply = await reader.readuntil(b"\r\n\r\n" if body else b"}")
        assert reply.startswith(b"HTTP/1.1 20"), reply
    writer.close()


async def main() -> None:
    youtube = YouTubeStandIn()
    channels = [youtube.add_channel(f"creator{n}") for n in range(CHANNELS)]
    async with running_server(
        '[youtube]\nsite_url = "http://127.0.0.1:1"\n'
        "[schedules.ScheduleYouTubeFeedPolls]\nenabled = false"
    ) as server:
        await seed(server.db, channels, youtube.now())

        def push(number: int) -> Request:
            channel = channels[number % CHANNELS]
            body = documents.push(youtube.add_video(channel))
            subscription = subscription_of(channel, "")
            return "POST", subscription.callback, subscription.sign(body), body

        for client in (with_aiohttp, with_bare_socket):
            rates = []
            checks: Sequence[Request] = [("GET", "/healthz", {}, b"")] * REQUESTS
            for requests in (iter(checks), iter([push(number) for number in range(REQUESTS)])):
                started = time.perf_counter()
                await asyncio.gather(*(client(server.url, requests) for _ in range(CLIENTS)))
                rates.append(REQUESTS / (time.perf_counter() - started))
            assert await server.db.fetchval("select count(*) from creators.videos") == len(
                youtube.videos
            )
            health, pushes = rates
            print(
                f"{client.__name__}: /healthz {health:,.0f}/s, pushes {pushes:,.0f}/s, "
                f"{pushes / health:.0%}"
            )


if __name__ == "__main__":
    uvloop.run(main())
