"""The jobs of an import run."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from postbox import Context, Job, Postbox, batch
from postbox.config import Settings
from postbox.handlers.imports.files.reading import ImportList
from postbox.handlers.imports.outcomes import record_outcomes
from postbox.handlers.imports.store.runs import (
    Outcome,
    create_run,
    open_targets,
    pending_items,
    start_run,
)
from postbox.handlers.instagram.jobs.scrape import queue_imports
from postbox.handlers.matomo.jobs import track_event
from postbox.handlers.owners.store.owners import RecordId
from postbox.handlers.owners.store.watchers import destination
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.jobs.quota import YouTubeApiJob
from postbox.handlers.youtube.jobs.resolving import NoSuchChannel, resolve_channels

QUEUE = "imports-youtube"


class ProcessWatcherImportRun(Job):
    """Queue a run's items: YouTube's as a batch, and Instagram's for the collectors, which need no API key."""

    run_id: int

    queue = QUEUE
    tries = 1
    timeout = 300

    async def handle(self, ctx: Context) -> None:
        youtube_items, instagram_handles = await start_run(ctx.db, self.run_id)
        async with ctx.transaction(complete=True):
            if youtube_items:
                members = [ImportWatcherFromUrl(item_id=item_id) for item_id in youtube_items]
                close = CloseWatcherImportRun(run_id=self.run_id)
                await ctx.dispatch(
                    batch(
                        *members, finally_=close, allow_failures=True, name=f"Import {self.run_id}"
                    )
                )
            await queue_imports(ctx, instagram_handles)

    async def failed(self, ctx: Context, error: str) -> None:
        await _give_up(ctx, await pending_items(ctx.db, self.run_id), error)


class ImportWatcherFromUrl(YouTubeApiJob):
    """Resolve an import item to a channel, and watch it. An item that names no channel fails, but not its job."""

    item_id: RecordId

    queue = QUEUE
    tries = 3
    backoff = (30, 120, 600)
    retry_for = timedelta(days=7)
    chunk = IDS_PER_CALL

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> list[Exception | None]:
        targets = await open_targets(ctx.db, [job.item_id for job in jobs])
        resolved = await resolve_channels(ctx, dict.fromkeys(targets.values()), share="imports")
        outcomes = []
        stopped: dict[int, Exception] = {}
        for item_id, target in targets.items():
            match resolved[target]:
                case int(profile_id):
                    outcomes.append(Outcome(item_id, profile_id))
                case NoSuchChannel() as answer:
                    outcomes.append(Outcome(item_id, reason=str(answer)))
                case Exception() as error:
                    stopped[item_id] = error
        async with ctx.transaction():
            await record_outcomes(ctx, outcomes)
        return [stopped.get(job.item_id) for job in jobs]

    async def failed(self, ctx: Context, error: str) -> None:
        await _give_up(ctx, [self.item_id], error)


class CloseWatcherImportRun(Job):
    """Fail the YouTube items whose jobs ended without an outcome, as cancelled ones do, so that the run ends."""

    run_id: int

    queue = QUEUE

    async def handle(self, ctx: Context) -> None:
        await _give_up(ctx, await pending_items(ctx.db, self.run_id, "youtube"))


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


async def _give_up(ctx: Context, item_ids: Sequence[int], reason: str | None = None) -> None:
    async with ctx.transaction():
        await record_outcomes(ctx, [Outcome(item_id, reason=reason) for item_id in item_ids])
