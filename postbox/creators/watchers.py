"""Linking profiles to watchers, which is what makes them tracked."""

from collections.abc import Sequence

from postbox.database import Database, Queries

sql = Queries(__file__)

DEFAULT_OWNER = 1
DEFAULT_WORKSPACE = 1


async def watch(
    db: Database, profile_ids: Sequence[int], workspace_id: int = DEFAULT_WORKSPACE, watcher_id: int | None = None
) -> None:
    """Link profiles to a watcher. With none given, each that the workspace does not watch yet gets its own."""
    if watcher_id is None:
        await db.execute(sql.watch_each, profile_ids, workspace_id)
    else:
        await db.execute(sql.link, profile_ids, watcher_id)
    await db.execute(sql.revive, profile_ids)
