"""The inside of a child process: runs what its worker sends, one call at a time."""

from __future__ import annotations

import asyncio
import importlib
import inspect
import logging
import multiprocessing.spawn
import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from typing import Any, NoReturn

from postbox.queues.blocking_context import BlockingContext
from postbox.queues.children import messages
from postbox.queues.errors import Fail
from postbox.queues.running.tracebacks import formatted


class Line:
    """The child's end of its socket to the worker."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._socket.setblocking(True)
        self._reader = self._socket.makefile("rb")
        self.send = self._socket.sendall
        self.turn = threading.RLock()  # a handler's threads share the line
        self.user: ChildContext | None = None  # the running job's context
        os.register_at_fork(after_in_child=self._forsake)

    def receive(self) -> bytes:
        header = self._reader.read(messages.HEADER.size)
        if not header:
            os._exit(0)  # the worker is gone
        return self._reader.read(messages.HEADER.unpack(header)[0])

    def _forsake(self) -> None:
        """A handler's own fork must not speak on the line."""
        self.user = None
        self.turn = threading.RLock()
        with suppress(OSError):
            os.close(self._socket.detach())


def serve(descriptor: int) -> NoReturn:
    line = Line(descriptor)
    while True:
        answer = copy_context().run(_answer, line, line.receive())
        with line.turn:
            line.user = None
            line.send(answer)


def load(module: str, main: dict[str, Any], setups: list[Callable[[], None]]) -> None:
    """Imports a job's module. The worker's main script is loaded as `multiprocessing` does it."""
    sys.argv = main.pop("sys_argv")
    for set_up in setups:
        set_up()
    if module == "__main__":
        multiprocessing.spawn.prepare(main)
    else:
        importlib.import_module(module)


def _answer(line: Line, request: bytes) -> bytes:
    try:
        function, args, job = pickle.loads(request)
        if job:
            line.user = ChildContext(line, *job)
            args = (*args, line.user)
        result = function(*args)
    except BaseException as error:
        return messages.pack_error(error)
    try:
        return messages.pack(messages.RETURNED, result)
    except Exception as error:  # running it again would only repeat its effects
        refusal = f"the handler finished, but what it returned cannot be stored: {error}"
        return messages.pack_error(Fail(refusal))


class ChildContext(BlockingContext):
    """Has the worker make each call."""

    id = 0
    queue = ""
    attempt = 0
    is_last_try = False
    interrupted = None  # an interrupted child is killed

    def __init__(self, line: Line, id: int, queue: str, attempt: int, is_last_try: bool) -> None:
        self._line = line
        self.id = id
        self.queue = queue
        self.attempt = attempt
        self.is_last_try = is_last_try

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        return _ChildLogger(self)

    @property
    def deps(self) -> NoReturn:
        _refuse("deps")

    @property
    def box(self) -> NoReturn:
        _refuse("box")

    @property
    def db(self) -> NoReturn:
        _refuse("db")

    def transaction(self, **options: Any) -> NoReturn:
        _refuse("transaction")

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        with self._line.turn:
            self._send(messages.ASK, method, args, kwargs)
            return messages.result_of(pickle.loads(self._line.receive()))

    def _wait(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = call(*args, **kwargs)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    def _portable(self, error: Exception) -> Exception:
        return messages.portable(error)

    def _send(self, *message: Any) -> None:
        with self._line.turn:
            if self._line.user is not self:
                raise RuntimeError(f"job {self.id} has ended, or this is a fork of its process")
            self._line.send(messages.pack(*message))


class _ChildLogger(logging.LoggerAdapter[logging.Logger]):
    """The worker masks, prints and stores each line."""

    def __init__(self, ctx: ChildContext) -> None:
        super().__init__(logging.getLogger("postbox.job"))
        self._ctx = ctx

    def isEnabledFor(self, level: int) -> bool:
        return True

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        with suppress(Exception):  # as in `logging`, a bad line fails nothing
            extra = {name: _plain(value) for name, value in (kwargs.get("extra") or {}).items()}
            text = formatted(msg, args, kwargs.get("exc_info"))
            self._ctx._send(messages.LOG, level, text, extra)


def _plain(value: object) -> object:
    return value if value is None or type(value) in (bool, int, float) else str(value)


def _refuse(name: str) -> NoReturn:
    raise RuntimeError(
        f"A job with process = True has no ctx.{name}. Write through ctx.on_success, "
        "or leave out process = True."
    )
