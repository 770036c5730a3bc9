"""The worker's handle on one child process, and on all that it starts."""

from __future__ import annotations

import asyncio
import inspect
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

import anyio

from postbox.queues import frameworks
from postbox.queues.children import child, messages
from postbox.queues.context import Context
from postbox.queues.errors import Suspended

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from postbox.queues.children.keeper import main; main(*map(int, sys.argv[1:4]))"
)
_SIGNALS = {128 + number: number.name for number in signal.Signals}


class ChildDied(messages.ChildError):
    """The child process ended in the middle of a call."""


class ChildProcess:
    """It has a session of its own, which a terminal's Ctrl-C does not reach."""

    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter | None = None

    def __init__(self) -> None:
        self.modules: set[str] = set()
        """Those that it has imported."""
        self.killed = False
        self._line, far_line = socket.socketpair()
        self._lifeline, far_lifeline = socket.socketpair()
        with far_line, far_lifeline:
            passed = (far_lifeline.fileno(), far_line.fileno())
            arguments = map(str, (os.getpid(), *passed, *sys.path))
            self._keeper = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=passed,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return not self.killed and not (self._writer and self._reader.at_eof())

    async def load(self, module: str) -> None:
        if not self._writer:
            self._reader, self._writer = await asyncio.open_unix_connection(sock=self._line)
        setups = [framework.child_setup() for framework in frameworks.installed]
        await self.call(messages.pack(child.load, (module, _main_script(), setups), None))
        self.modules.add(module)

    async def call(self, request: bytes, ctx: Context | None = None) -> Any:
        """Serves the child's calls of `ctx` until it answers. Cancelling this kills it."""
        assert self._writer
        try:
            self._writer.write(request)
            while True:
                header = await self._reader.readexactly(messages.HEADER.size)
                body = await self._reader.readexactly(*messages.HEADER.unpack(header))
                message = pickle.loads(body)
                if ctx and message[0] == messages.LOG:
                    _log(ctx, *message[1:])
                elif ctx and message[0] == messages.ASK:
                    answer = await _answer(ctx, *message[1:])
                    if not self._writer.is_closing():
                        self._writer.write(answer)
                else:
                    break
        except (asyncio.IncompleteReadError, ConnectionError):
            await self.kill()
            raise ChildDied(f"the child process {self._ending()}") from None
        except BaseException:
            await self.kill()
            raise
        return messages.result_of(message)

    async def kill(self) -> None:
        """Returns once nothing of it is left, so that no retry runs beside it."""
        self.killed = True
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        try:
            with anyio.CancelScope(shield=True):
                while self._keeper.poll() is None:
                    await asyncio.sleep(0.002)
        finally:
            self._lifeline.close()
            (self._writer or self._line).close()

    def _ending(self) -> str:
        status = self._keeper.returncode
        name = _SIGNALS.get(status if status >= 0 else 128 - status)
        return f"was killed by {name}" if name else f"exited with status {status}"


def _log(ctx: Context, level: int, text: str, extra: dict[str, Any]) -> None:
    with suppress(KeyError):  # an extra field with a name that `logging` reserves
        ctx.log.log(level, "%s", text, extra=extra)


async def _answer(ctx: Context, method: str, args: Any, kwargs: Any) -> bytes:
    try:
        result = getattr(ctx, method)(*args, **kwargs)
        if inspect.isawaitable(result):
            result = await result
        return messages.pack(messages.RETURNED, result)
    except (Exception, Suspended) as error:
        return messages.pack_error(error)


def _main_script() -> dict[str, Any]:
    """How to find this process's main script, in the terms of `multiprocessing.spawn`."""
    main = sys.modules["__main__"]
    if main.__spec__:
        return {"sys_argv": sys.argv, "init_main_from_name": main.__spec__.name}
    if path := getattr(main, "__file__", None):
        return {"sys_argv": sys.argv, "init_main_from_path": path}
    return {"sys_argv": sys.argv}
