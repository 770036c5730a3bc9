"""Reads request bodies within limits of size, unpacked size and slowness."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TypeAlias

from aiohttp import web
from aiohttp.http import HttpProcessingError
from multidict import MultiDictProxy

from postbox.http.problems import Problem
from postbox.http.uploads import Uploads

Form: TypeAlias = "MultiDictProxy[str | bytes | bytearray | web.FileField]"

KIB = 2**10
MIB = 2**20
_LEAST_PROGRESS = 64 * KIB
_SAMPLE_EVERY = 0.05  # seconds
_PARSER_ERRORS = (ValueError, LookupError, RuntimeError, AssertionError)  # aiohttp's, for a form


async def read_body(request: web.Request, limit: int, timeout: float, uploads: Uploads) -> bytes:
    _check_size(request.content_length or 0, limit)
    if request.content.is_eof():
        body = request.content.read_nowait()
    else:
        async with _arriving(request, timeout, uploads) as note_size:
            body = await _gather(request, limit, note_size)
    _check_size(len(body), limit)
    return _unpack(body, _encoding(request), limit)


async def read_form(request: web.Request, limit: int, timeout: float, uploads: Uploads) -> Form:
    """Files are spooled to disk; the caller closes them."""
    _check_size(request.content_length or 0, limit)
    if _encoding(request) != "identity":
        raise Problem(415, "A form cannot be compressed.")
    try:
        async with _arriving(request, timeout, uploads) as note_size:
            with _sampling_size(request, note_size):
                return await request.clone(client_max_size=limit).post()
    except web.HTTPRequestEntityTooLarge:
        raise _too_large(limit) from None
    except _PARSER_ERRORS as error:
        raise Problem(400, f"The form cannot be read: {error}") from None


async def _gather(request: web.Request, limit: int, note_size: Callable[[int], None]) -> bytes:
    chunks: list[bytes] = []
    size = 0
    try:
        while not request.content.at_eof():
            chunks.append(await request.content.readany())
            size += len(chunks[-1])
            _check_size(size, limit)
            note_size(size)
        return b"".join(chunks)
    finally:
        chunks.clear()  # a refusal's traceback would keep them until the next garbage collection


@contextmanager
def _sampling_size(request: web.Request, note_size: Callable[[int], None]) -> Iterator[None]:
    """Reports a form's size as it grows. aiohttp keeps all of it but its files in memory."""
    loop = asyncio.get_running_loop()

    timer: asyncio.Handle

    def sample(noted: int) -> None:
        nonlocal timer
        size = request.content.total_bytes
        if size > noted:
            note_size(size)
        timer = loop.call_later(_SAMPLE_EVERY, sample, size)

    timer = loop.call_soon(sample, 0)
    try:
        yield
    finally:
        timer.cancel()


@asynccontextmanager
async def _arriving(
    request: web.Request, timeout: float, uploads: Uploads
) -> AsyncIterator[Callable[[int], None]]:
    """Gives up on a body that drips in, while a large one on a slow line may take its time.

    It yields a function, to be told how much memory the body holds.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle
    refusal: Problem | None = None

    def give_up(problem: Problem) -> None:
        nonlocal refusal
        if refusal is None:
            refusal = problem
            deadline.reschedule(loop.time())

    def make_room() -> None:
        give_up(Problem(503, "Too many bodies are arriving at once.", {"Retry-After": "5"}))

    def check(before: int) -> None:
        nonlocal timer
        if request.content.total_bytes - before < _LEAST_PROGRESS:
            give_up(Problem(408, f"The body came too slowly: under 64 KiB in {timeout:g} s."))
        else:
            timer = loop.call_later(timeout, check, request.content.total_bytes)

    timer = loop.call_later(timeout, check, 0)
    try:
        async with asyncio.timeout(None) as deadline:
            uploads.note_progress(make_room, 0)
            yield partial(uploads.note_progress, make_room)
    except TimeoutError:
        if refusal is None:
            raise
        raise refusal from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Problem(400, "The body broke off, or is malformed.") from None
    finally:
        timer.cancel()
        uploads.forget(make_room)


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
