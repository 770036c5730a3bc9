"""Reads request bodies within limits of size, unpacked size and slowness."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeAlias

from aiohttp import web
from aiohttp.http import HttpProcessingError
from multidict import MultiDictProxy

from postbox.http.problems import Problem

Form: TypeAlias = "MultiDictProxy[str | bytes | bytearray | web.FileField]"

KIB, MIB = 2**10, 2**20
_LEAST_PROGRESS = 64 * KIB


async def read_body(request: web.Request, limit: int, patience: float) -> bytes:
    _check_size(request.content_length or 0, limit)
    if request.content.is_eof():
        body = request.content.read_nowait()
    else:
        gathered = bytearray()
        async with _arriving(request, patience):
            async for chunk in request.content.iter_any():
                gathered += chunk
                _check_size(len(gathered), limit)
        body = bytes(gathered)
    _check_size(len(body), limit)
    return _unpack(body, _encoding(request), limit)


async def read_form(request: web.Request, limit: int, patience: float) -> Form:
    """Files are spooled to disk; the caller closes them."""
    _check_size(request.content_length or 0, limit)
    if _encoding(request) != "identity":
        raise Problem(415, "A form cannot be compressed.")
    try:
        async with _arriving(request, patience):
            return await request.clone(client_max_size=limit).post()
    except web.HTTPRequestEntityTooLarge:
        raise _too_large(limit) from None
    except (
        ValueError,
        LookupError,
        RuntimeError,
        AssertionError,
    ) as error:  # what aiohttp's parser raises
        raise Problem(400, f"The form cannot be read: {error}") from None


@asynccontextmanager
async def _arriving(request: web.Request, patience: float) -> AsyncIterator[None]:
    """Gives up on a body that drips in, while a large one on a slow line may take as long as it needs."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def check(before: int) -> None:
        nonlocal timer
        if request.content.total_bytes - before < _LEAST_PROGRESS:
            deadline.reschedule(loop.time())
        else:
            timer = loop.call_later(patience, check, request.content.total_bytes)

    timer = loop.call_later(patience, check, 0)
    try:
        async with asyncio.timeout(None) as deadline:
            yield
    except TimeoutError:
        raise Problem(408, f"The body came too slowly: under 64 KiB in {patience:g} s.") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Problem(400, "The body broke off, or is malformed.") from None
    finally:
        timer.cancel()


def _encoding(request: web.Request) -> str:
    return request.headers.get("Content-Encoding", "identity").lower()


def _unpack(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in ("gzip", "deflate"):
        raise Problem(415, "Content-Encoding must be gzip or deflate.")
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either header
    try:
        unpacked = unpacker.decompress(body, limit + 1)
    except zlib.error:
        raise Problem(400, f"The body is not valid {encoding}.") from None
    _check_size(len(unpacked), limit)
    if not unpacker.eof or unpacker.unused_data:
        raise Problem(400, f"The body is not one whole {encoding} stream.")
    return unpacked


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise _too_large(limit)


def _too_large(limit: int) -> Problem:
    size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
    return Problem(413, f"The body is over the limit of {size}.")
