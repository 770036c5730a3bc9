"""What a worker and its child processes send each other: pickled tuples, each behind its length.

The worker sends `(function, args, job)`, where `job` is None or the fields of a context. Until
the child answers with RETURNED or RAISED, it may send LOG, and ASK, which gets such an answer too.
"""

import pickle
import struct
import traceback
from typing import Any, TypeVar

RETURNED = "returned"  # the result
RAISED = "raised"  # the exception and its traceback
ASK = "ask"  # a method of the context, its arguments and its keyword arguments
LOG = "log"  # the level, the text and the extra fields
HEADER = struct.Struct("!Q")
Message = tuple[Any, ...]
Error = TypeVar("Error", bound=BaseException)


class ChildError(Exception):
    """A child process's death or traceback, or an exception of its that cannot be pickled."""


def pack(*message: Any) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(body)) + body


def pack_error(error: BaseException) -> bytes:
    return pack(RAISED, portable(error), "".join(traceback.format_exception(error)))


def portable(error: Error) -> Error | ChildError:
    """The error as it would arrive, or its summary if it cannot be pickled."""
    try:
        copy: Error = pickle.loads(pickle.dumps(error))
    except Exception:
        return ChildError(traceback.format_exception_only(error)[0].strip())
    return copy


def result_of(answer: Message) -> Any:
    if answer[0] == RAISED:
        raise answer[1] from ChildError(answer[2])
    return answer[1]
