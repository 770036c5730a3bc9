"""Who changed what, and when."""

import getpass
import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec

from postbox.access.tokens import Token
from postbox.database import Database, Queries, clean_text, to_json

sql = Queries(__file__)


class AuditEntry(msgspec.Struct):
    id: int
    at: datetime
    actor: str
    token_id: int | None
    address: str | None
    action: str
    detail: dict[str, Any]


async def record_request(
    db: Database, token: Token, address: str | None, action: str, detail: Mapping[str, object]
) -> None:
    await db.execute(sql.record, token.name, token.id, address, clean_text(action), to_json(detail))


async def record_command(db: Database, command: str, **detail: object) -> None:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container may run under an id that has no name
        user = str(os.getuid())
    await db.execute(sql.record, f"{user} (command line)", None, None, command, to_json(detail))


async def prune_audit(db: Database, keep: timedelta) -> None:
    """Removes a thousand entries at most, so that it is always quick."""
    await db.execute(sql.prune, keep)


async def list_audit(db: Database, *, before: int | None, limit: int) -> list[AuditEntry]:
    """Newest first."""
    rows = await db.fetch(sql.list, before, limit)
    return [
        AuditEntry(**{**dict(row), "detail": msgspec.json.decode(row["detail"])}) for row in rows
    ]
