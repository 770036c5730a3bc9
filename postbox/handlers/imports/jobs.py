"""The jobs of an import run."""

from postbox import Context, Job, Postbox
from postbox.config import Settings
from postbox.handlers import platforms
from postbox.handlers.imports.files.reading import ImportList
from postbox.handlers.imports.outcomes import fail_items
from postbox.handlers.imports.store.runs import (
    create_run,
    open_items,
    pending_items,
    start_run,
)
from postbox.handlers.matomo.jobs import track_event
from postbox.handlers.owners.store.watchers import destination

QUEUE = "imports-youtube"  # for all platforms: operators' settings know it by this name


class ProcessWatcherImportRun(Job):
    """Hand each of a run's items to its platform."""

    run_id: int

    queue = QUEUE
    tries = 1
    timeout = 300

    async def handle(self, ctx: Context) -> None:
        await start_run(ctx.db, self.run_id)
        async with ctx.transaction(complete=True):
            for platform in platforms.every():
                items = await open_items(ctx.db, self.run_id, platform.name)
                if items:
                    await platform.queue_import(ctx, self.run_id, items)

    async def failed(self, ctx: Context, error: str) -> None:
        await fail_items(ctx, await pending_items(ctx.db, self.run_id), error)


async def start_import(
    box: Postbox,
    settings: Settings,
    found: ImportList,
    source: str,
    workspace_id: int | None,
    watcher_id: int | None,
) -> int:
    """Record a run and queue it, and return its id."""
    found.require_items()
    async with box.db.acquire() as connection, connection.transaction():
        workspace_id = await destination(connection, workspace_id, watcher_id)
        run_id = await create_run(connection, found, source, workspace_id, watcher_id)
        await box.dispatch(ProcessWatcherImportRun(run_id=run_id), connection=connection)
    await track_event(box, settings, "import", "started", value=len(found.items))
    return run_id
