"""Owners and their workspaces. Owners are records, not logins."""

import re
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from postbox.database import Database, Queries, clean_text

sql = Queries(__file__)

DEFAULT_OWNER = 1
DEFAULT_WORKSPACE = 1

Removable = Literal["owner", "workspace", "watcher"]
RecordId = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Email = Annotated[
    str,
    Meta(max_length=254, pattern=r"^[^\s\x00-\x1f@<>,;:\"()]+@[^\s\x00-\x1f@<>,;:\"()]+$(?!\n)"),
]
TimeOfDay = Annotated[str, Meta(description="On the owner's clock, such as 22:00 or 22:00:00")]
TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?")


class NoSuchRecord(LookupError):
    def __init__(self, kind: str, record_id: int) -> None:
        super().__init__(f"There is no {kind} {record_id}.")


class Protected(ValueError):
    """The default owner and workspace stay, since imports that name no other go there."""


class OwnerFields(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    name: Name
    email: Email | None = None
    timezone: str = "UTC"
    quiet_from: TimeOfDay | None = None
    quiet_until: TimeOfDay | None = None
    pro: bool = False

    def __post_init__(self) -> None:
        if (self.quiet_from is None) != (self.quiet_until is None):
            raise ValueError("quiet_from and quiet_until go together")
        for given in (self.quiet_from, self.quiet_until):
            if given is not None and not TIME_OF_DAY.fullmatch(given):
                raise ValueError("quiet hours must be times of day, such as 22:00")
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError("timezone must be an IANA name, such as Europe/Berlin") from None


class Owner(OwnerFields, kw_only=True):
    id: int
    created_at: datetime


class Workspace(msgspec.Struct):
    id: int
    owner_id: int
    name: str
    created_at: datetime


async def list_owners(
    db: Database, after: int | None = None, limit: int | None = None
) -> list[Owner]:
    return [Owner(**row) for row in await db.fetch(sql.owners, after or 0, limit)]


async def get_owner(db: Database, owner_id: int) -> Owner:
    for owner in await list_owners(db, owner_id - 1, 1):
        if owner.id == owner_id:
            return owner
    raise NoSuchRecord("owner", owner_id)


async def create_owner(db: Database, fields: OwnerFields) -> Owner:
    (row,) = await db.fetch(sql.create_owner, *_values(fields))
    return Owner(**row)


async def replace_owner(db: Database, owner_id: int, fields: OwnerFields) -> Owner:
    if row := await db.fetchrow(sql.replace_owner, *_values(fields), owner_id):
        return Owner(**row)
    raise NoSuchRecord("owner", owner_id)


async def list_workspaces(
    db: Database, owner_id: int | None = None, after: int | None = None, limit: int | None = None
) -> list[Workspace]:
    return [Workspace(**row) for row in await db.fetch(sql.workspaces, owner_id, after or 0, limit)]


async def create_workspace(db: Database, owner_id: int, name: str) -> Workspace:
    if row := await db.fetchrow(sql.create_workspace, owner_id, clean_text(name)):
        return Workspace(**row)
    raise NoSuchRecord("owner", owner_id)


async def remove(db: Database, kind: Removable, record_id: int) -> None:
    """Remove a record with all that it holds, except profiles and their history."""
    if (kind, record_id) in (("owner", DEFAULT_OWNER), ("workspace", DEFAULT_WORKSPACE)):
        raise Protected(f"The default {kind} cannot be removed.")
    if not await db.fetchval(sql.remove.format(kind=kind), record_id):
        raise NoSuchRecord(kind, record_id)


def _values(fields: OwnerFields) -> tuple[object, ...]:
    return (
        clean_text(fields.name),
        fields.email,
        fields.timezone,
        fields.quiet_from,
        fields.quiet_until,
        fields.pro,
    )
