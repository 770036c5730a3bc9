"""Linking profiles to watchers, which is what makes them tracked."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from postbox.database import Database, Queries, clean_text
from postbox.handlers.owners.store.owners import DEFAULT_WORKSPACE, NoSuchRecord

sql = Queries(__file__)


class Watcher(msgspec.Struct):
    id: int
    workspace_id: int
    name: str
    profile_ids: list[int]
    created_at: datetime


async def watch(
    db: Database,
    profile_ids: Sequence[int],
    workspace_id: int = DEFAULT_WORKSPACE,
    watcher_id: int | None = None,
) -> None:
    """Link profiles to a watcher.

    With none given, each that the workspace does not watch yet gets its own.
    """
    if watcher_id is None:
        await db.execute(sql.watch_each, profile_ids, workspace_id)
    else:
        await db.execute(sql.link, profile_ids, watcher_id)
    await db.execute(sql.revive, profile_ids)
    await db.execute(sql.note_change, workspace_id)


async def unwatch(db: Database, watcher_id: int, profile_id: int) -> None:
    if not await db.fetchval(sql.unlink, watcher_id, profile_id):
        raise NoSuchRecord(f"link from watcher {watcher_id} to profile", profile_id)


async def destination(db: Database, workspace_id: int | None, watcher_id: int | None) -> int:
    """Check where profiles are to be linked, and return the workspace."""
    if watcher_id is None:
        workspace_id = workspace_id or DEFAULT_WORKSPACE
        if not await db.fetchval(sql.workspace_exists, workspace_id):
            raise NoSuchRecord("workspace", workspace_id)
        return workspace_id
    home: int | None = await db.fetchval(sql.workspace_of, watcher_id)
    if home is None:
        raise NoSuchRecord("watcher", watcher_id)
    if workspace_id not in (None, home):
        raise NoSuchRecord(f"watcher {watcher_id} in workspace", workspace_id or 0)
    return home


async def link(db: Database, watcher_id: int, profile_ids: Sequence[int]) -> None:
    """`watch`, for ids that a person gave."""
    await _require_profiles(db, profile_ids)
    await watch(db, profile_ids, await destination(db, None, watcher_id), watcher_id)


async def list_watchers(
    db: Database,
    workspace_id: int | None = None,
    after: int | None = None,
    limit: int | None = None,
    *,
    profile_id: int | None = None,
    text: str | None = None,
) -> list[Watcher]:
    """`text` is looked for in the name."""
    rows = await db.fetch(sql.list, workspace_id, after or 0, limit, profile_id, text)
    return [Watcher(**row) for row in rows]


async def get_watcher(db: Database, watcher_id: int) -> Watcher:
    for watcher in await list_watchers(db, after=watcher_id - 1, limit=1):
        if watcher.id == watcher_id:
            return watcher
    raise NoSuchRecord("watcher", watcher_id)


async def create_watcher(
    db: Database, workspace_id: int, name: str, profile_ids: Sequence[int] = ()
) -> Watcher:
    await _require_profiles(db, profile_ids)
    watcher_id = await db.fetchval(
        sql.create, await destination(db, workspace_id, None), clean_text(name)
    )
    await watch(db, profile_ids, workspace_id, watcher_id)
    return await get_watcher(db, watcher_id)


async def _require_profiles(db: Database, profile_ids: Sequence[int]) -> None:
    if unknown := await db.fetchval(sql.first_unknown_profile, profile_ids):
        raise NoSuchRecord("profile", unknown)
