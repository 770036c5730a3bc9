"""The jobs that turn an import's YouTube items into watched channels."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from postbox import Context, Flow, Job, batch
from postbox.handlers.imports.jobs import QUEUE
from postbox.handlers.imports.outcomes import fail_items, record_outcomes
from postbox.handlers.imports.store.runs import OpenItem, Outcome, open_targets, pending_items
from postbox.handlers.owners.store.owners import RecordId
from postbox.handlers.profiles.urls import NoSuchProfile
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.jobs.quota import YouTubeApiJob
from postbox.handlers.youtube.jobs.resolving import resolve_channels


class ImportWatcherFromUrl(YouTubeApiJob):
    """Resolve an import item to a channel, and watch it.

    An item that names no channel fails, but not its job.
    """

    item_id: RecordId

    queue = QUEUE
    tries = 3
    backoff = (30, 120, 600)
    retry_for = timedelta(days=7)
    chunk = IDS_PER_CALL

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> list[Exception | None]:
        targets = await open_targets(ctx.db, [job.item_id for job in jobs], "youtube")
        resolved = await resolve_channels(ctx, dict.fromkeys(targets.values()), share="imports")
        outcomes = []
        stopped: dict[int, Exception] = {}
        for item_id, target in targets.items():
            match resolved[target]:
                case int(profile_id):
                    outcomes.append(Outcome(item_id, profile_id))
                case NoSuchProfile() as answer:
                    outcomes.append(Outcome(item_id, reason=str(answer)))
                case Exception() as error:
                    stopped[item_id] = error
        async with ctx.transaction():
            await record_outcomes(ctx, outcomes)
        return [stopped.get(job.item_id) for job in jobs]

    async def failed(self, ctx: Context, error: str) -> None:
        await fail_items(ctx, [self.item_id], error)


class CloseWatcherImportRun(Job):
    """End a run's YouTube items whose jobs gave no outcome, such as cancelled ones, as failed."""

    run_id: int

    queue = QUEUE

    async def handle(self, ctx: Context) -> None:
        await fail_items(ctx, await pending_items(ctx.db, self.run_id, "youtube"))


def import_batch(run_id: int, items: Sequence[OpenItem]) -> Flow:
    """A job for each item. Ids come first, and like kinds together, so that they share calls."""
    ordered = sorted(items, key=lambda item: (item.kind != "id", item.kind))
    return batch(
        *(ImportWatcherFromUrl(item_id=item.id) for item in ordered),
        finally_=CloseWatcherImportRun(run_id=run_id),
        allow_failures=True,
        name=f"Import {run_id}",
    )
