"""Database rows as typed records."""

from collections.abc import Iterable
from typing import TypeVar

import asyncpg
import msgspec

Info = TypeVar("Info", bound=msgspec.Struct)


def records(rows: Iterable[asyncpg.Record], info: type[Info], *json_columns: str) -> list[Info]:
    def parsed(row: asyncpg.Record) -> dict[str, object]:
        values = dict(row)
        for column in json_columns:
            if row[column] is not None:
                values[column] = msgspec.json.decode(row[column])
        return values

    return [msgspec.convert(parsed(row), info) for row in rows]
