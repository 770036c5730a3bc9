"""One HTTP exchange, with a bounded wait and a bounded reply."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from postbox.outbound.errors import Retryable

if TYPE_CHECKING:
    import aiohttp

TIMEOUT_SECONDS = 20
MAX_REPLY_BYTES = 8 * 2**20
LONGEST_PAUSE = 6 * 3600


@dataclass(slots=True, frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def retry_after(self, default: int) -> int:
        seconds = self.headers.get("Retry-After", "")
        return (
            min(max(int(seconds), 1), LONGEST_PAUSE)
            if seconds.isdecimal() and len(seconds) < 10
            else default
        )


async def exchange(
    session: aiohttp.ClientSession,
    service: str,
    method: str,
    url: str,
    *,
    seconds: float = TIMEOUT_SECONDS,
    **options: Any,
) -> Reply:
    import aiohttp  # slow to import, and most commands never need it

    try:
        async with session.request(
            method, url, timeout=aiohttp.ClientTimeout(seconds), **options
        ) as response:
            body = bytearray()
            async for piece in response.content.iter_any():
                body += piece
                if len(body) > MAX_REPLY_BYTES:
                    raise Retryable(f"{service} sent more than {MAX_REPLY_BYTES // 2**20} MiB")
            return Reply(response.status, response.headers, bytes(body))
    except (aiohttp.ClientError, TimeoutError) as error:
        # The error's own text may quote the request, headers included.
        raise Retryable(
            f"{service} is unreachable, or broke off ({type(error).__name__})"
        ) from None
