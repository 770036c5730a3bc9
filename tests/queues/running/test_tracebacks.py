import json
import traceback

import pytest

from postbox import Fail
from postbox.queues.running import tracebacks
from postbox.queues.running.tracebacks import describe_error, format_traceback


class UnprintableError(Exception):
    def __str__(self):
        raise RuntimeError


def throw(error):
    raise error


def caught(function, *args):
    try:
        function(*args)
    except BaseException as error:
        return error
    raise AssertionError


def from_cause(cause):
    try:
        throw(KeyError("inner"))
    except KeyError:
        raise ValueError("outer") from cause


def while_handling():
    try:
        throw(KeyError("inner"))
    except KeyError:
        throw(ValueError("outer"))


def with_note():
    error = ValueError("noted")
    error.add_note("a note")
    raise error


def in_a_circle():
    first = ValueError("first")
    second = ValueError("second")
    second.__cause__ = first
    raise first from second


def recurse(depth):
    return recurse(depth - 1) if depth else 1 / depth


def one_of_two(first):
    return throw(ValueError()) if first else throw(ValueError())  # noqa: RUF034


CASES = {
    "plain": (throw, ValueError("plain")),
    "no message": (throw, ValueError()),
    "several lines": (throw, ValueError("one\ntwo\n")),
    "from a library": (json.loads, "{"),
    "exit": (throw, SystemExit(3)),
    "unprintable": (throw, UnprintableError()),
    "cause": (from_cause, caught(throw, OSError(2, "gone"))),
    "cause that was never raised": (from_cause, OSError()),
    "hidden context": (from_cause, None),
    "context": (while_handling,),
    "note": (with_note,),
    "circle": (in_a_circle,),
    "recursion": (recurse, 20),
    "group": (throw, ExceptionGroup("two", [caught(recurse, 0), KeyError()])),
    "syntax": (compile, "1 +", "typed", "eval"),
    "attribute": (getattr, json, "lods"),
    "first call of a line": (one_of_two, True),
    "second call of a line": (one_of_two, False),
}


@pytest.mark.parametrize("case", CASES)
def test_a_traceback_is_the_standard_librarys_also_when_its_stack_is_remembered(case):
    error = caught(*CASES[case])
    expected = "".join(traceback.format_exception(error))
    assert format_traceback(error) == expected
    assert format_traceback(error) == expected


def test_only_so_many_stacks_are_remembered(monkeypatch):
    monkeypatch.setattr(tracebacks, "STACKS_KEPT", 3)
    for depth in range(10):
        format_traceback(caught(recurse, depth))
    assert len(tracebacks._stacks) <= 3


def test_an_error_is_described_by_its_class_unless_it_is_a_plain_failure():
    assert describe_error(ValueError("bad")) == "ValueError: bad"
    assert describe_error(ValueError()) == "ValueError"
    assert describe_error(Fail("declined")) == "declined"
    assert describe_error(UnprintableError()).startswith("UnprintableError")
