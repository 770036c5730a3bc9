import errno
import json
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import asyncpg
import msgspec
import pytest

from postbox.queues.steps import values


class Size(IntEnum):
    LARGE = 3


class Point(NamedTuple):
    x: int
    at: date


class Line(msgspec.Struct):
    price: Decimal


@dataclass(frozen=True)
class Order:
    lines: list
    notes: list = field(default_factory=list)

    def __post_init__(self):
        self.notes.append("made")


class Unprintable(Exception):
    def __init__(self):
        self.request = object()

    def __str__(self):
        return type(self.request).__name__


def holding_itself():
    error = KeyError("a")
    error.first = error
    error.second = error
    return error


def local_value():
    @dataclass
    class Local:
        number: int

    return Local(1)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 1.0, "é"],
        {"$": "not a class", "value": 1},
        {1: "a", (2, 3): b"\0\xff"},
        (frozenset({1}), {2}, ()),
        datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
        [datetime.fromisoformat("2030-01-01"), time(8, 30), timedelta(days=-1, microseconds=1)],
        [UUID(int=7), Path("/a/b"), Size.LARGE, Point(1, date(2030, 1, 1))],
        Order([Line(Decimal("1.50"))]),
        local_value(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_with_its_types(value):
    assert repr(values.decode(values.encode(value))) == repr(value)


@pytest.mark.parametrize(
    "error",
    [
        KeyError("a"),
        FileNotFoundError(errno.ENOENT, "gone", "a.txt"),
        json.JSONDecodeError("bad", "{", 1),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
        asyncpg.PostgresError.new({"C": "23505", "M": "duplicate", "D": "Key (id)"}),
        ExceptionGroup("both", [KeyError(1), ValueError(object)]),
        Unprintable(),
        holding_itself(),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_comes_back_with_its_class_and_message(error):
    again = values.decode(values.encode_error(error))
    assert isinstance(again, type(error))
    assert str(again) == str(error)
    assert getattr(again, "errno", None) == getattr(error, "errno", None)


@pytest.mark.parametrize("value", [float("nan"), "\0", [len], type("Text", (str,), {})()])
def test_what_would_not_come_back_is_refused(value):
    with pytest.raises(ValueError, match="the result holds"):
        values.encode(value)


def test_a_pydantic_model_comes_back():
    pydantic = pytest.importorskip("pydantic")

    class Invoice(pydantic.BaseModel):
        total: Decimal = pydantic.Field(alias="sum")

    invoice = Invoice(sum="1.50")
    assert values.decode(values.encode(invoice)) == invoice


def test_reading_builds_no_class_of_another_kind():
    with pytest.raises(TypeError, match="no class that a step can return"):
        values.decode('{"$": "collections:Counter", "value": "abc"}')
