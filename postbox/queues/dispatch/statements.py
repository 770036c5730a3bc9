"""Statements that are prepared in one place and run in another, often many together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from copy import copy
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from postbox.database import Connection
from postbox.queues.errors import DispatchError

_SPACE_OR_COMMENT = r"(?:[\s;]|--[^\n]*|/\*.*?\*/)*+"
_STEERS_SESSION = re.compile(
    rf"{_SPACE_OR_COMMENT}(abort|begin|commit|deallocate|discard|end|listen|prepare|release|reset"
    r"|rollback|savepoint|set|start)\b",
    re.IGNORECASE | re.DOTALL,
)
_CHANGES_SETTING = re.compile(r"\b(set_config)\s*\(", re.IGNORECASE)
_TEXTS = (str, bytes)
_CONTAINERS = (list, tuple, dict, set, bytearray)


class Statement(NamedTuple):
    query: str
    params: tuple[Any, ...]
    name: str = ""  # of the first job that it queues
    size: int = 0  # in bytes, roughly
    route: Hashable = None
    """Statements with one route differ only in their last parameter, which has a line a job."""
    jobs: int = 0
    takes_turns: bool = False  # some of its jobs are in a sequence, or debounced


def users_statement(query: str, params: tuple[Any, ...]) -> Statement:
    """It will share a transaction with other jobs' statements, and so must not steer it."""
    _refuse_steering(query)
    size = 0
    may_change = False
    for param in params:
        if isinstance(param, _TEXTS):
            size += len(param)
        elif isinstance(param, _CONTAINERS):
            may_change = True
    return Statement(query, _copy_of(params) if may_change else params, "", size)


def _copy_of(value: Any) -> Any:
    """The handler may go on to change a list that it has passed."""
    if isinstance(value, list):
        return list(map(_copy_of, value))
    if isinstance(value, tuple):
        return tuple(map(_copy_of, value))
    if isinstance(value, dict):
        return {key: _copy_of(item) for key, item in value.items()}
    return copy(value) if isinstance(value, _CONTAINERS) else value


@lru_cache(maxsize=1024)
def _refuse_steering(query: str) -> None:
    if found := _STEERS_SESSION.match(query) or _CHANGES_SETTING.search(query):
        raise DispatchError(f"on_success cannot run {found[1].upper()}. Use ctx.transaction().")


async def store_together(
    connection: Connection, statements: Sequence[Statement]
) -> list[list[int]]:
    """Runs dispatches in one round trip for each query, and returns the ids of each."""
    if len(statements) == 1:
        return [await connection.fetchval(statements[0].query, *statements[0].params)]
    ids: list[list[int]] = [[]] * len(statements)
    for query, calls in _calls_by_query(statements).items():
        rows = await connection.fetchmany(query, [params for params, _ in calls])
        for (stored,), (_, places) in zip(rows, calls, strict=True):
            first = 0
            for place in places:
                end = first + (statements[place].jobs or len(stored))
                ids[place] = stored[first:end]
                first = end
    return ids


async def run_in_rounds(connection: Connection, lists: Sequence[Sequence[Statement]]) -> None:
    """Runs every list's first statement, then every second, and so on."""
    for place in count():
        lists = [statements for statements in lists if len(statements) > place]
        if not lists:
            return
        calls_by_query = _calls_by_query([statements[place] for statements in lists])
        for query, calls in calls_by_query.items():
            await connection.executemany(query, [params for params, _ in calls])


def _calls_by_query(
    statements: Sequence[Statement],
) -> dict[str, list[tuple[tuple[Any, ...], Sequence[int]]]]:
    """The parameters of each call, with the places of the statements that it stands for."""
    calls: defaultdict[str, list[tuple[tuple[Any, ...], Sequence[int]]]] = defaultdict(list)
    by_route: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, statement in enumerate(statements):
        if statement.route is None:
            calls[statement.query].append((statement.params, (place,)))
        else:
            by_route[statement.route].append(place)
    for places in by_route.values():
        first = statements[places[0]]
        lines = "\n".join([statements[place].params[-1] for place in places])
        calls[first.query].append(((*first.params[:-1], lines), places))
    return calls
