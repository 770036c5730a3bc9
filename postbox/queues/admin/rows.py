"""Database rows as typed records."""

from collections.abc import Iterable
from typing import TypeVar

import asyncpg
import msgspec

Info = TypeVar("Info", bound=msgspec.Struct)


def records(rows: Iterable[asyncpg.Record], info: type[Info], *json_columns: str) -> list[Info]:
    def parsed(row: asyncpg.Record) -> dict[str, object]:
        return {
            **row,
            **{column: row[column] and msgspec.json.decode(row[column]) for column in json_columns},
        }

    return [msgspec.convert(parsed(row), info) for row in rows]
