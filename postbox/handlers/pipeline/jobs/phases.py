"""The pipeline's jobs.

Each replaces its part of one day in a transaction, so it can run again at any time.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date, timedelta
from typing import Literal

import asyncpg

from postbox import Context, Fail, Job, Limit
from postbox.database import UNREACHABLE, Connection
from postbox.handlers.mail.notify import notify_leaderboard_entry
from postbox.handlers.pipeline.store import figures, leaderboards, publishing, rollups, snapshots

LIMITS = {"pipeline": Limit(concurrency=2)}
WATCHERS_PER_CHUNK = 1000
WORKSPACES_PER_CHUNK = 100
TOLERATED_CHUNK_FAILURES = 2


class PipelineJob(Job, abstract=True):
    day: date

    queue = "pipeline"
    limits = ("pipeline",)


class RangeJob(PipelineJob, abstract=True):
    first_id: int
    last_id: int


@asynccontextmanager
async def bulk_transaction(ctx: Context) -> AsyncIterator[Connection]:
    async with ctx.transaction() as connection:
        await publishing.tune(connection)
        yield connection


class CalculateProfileMetricsBatch(RangeJob):
    """Work out growth, engagement, regularity and closing counts for a range of profiles."""

    async def handle(self, ctx: Context) -> None:
        async with bulk_transaction(ctx) as db:
            await figures.store_figures(
                db, self.day, self.first_id, self.last_id, ctx.deps.settings.pipeline
            )
            await rollups.store_counts(db, self.day, self.first_id, self.last_id)


class BuildDailyRollupsBatch(RangeJob):
    """Total the day for a range of watchers, a chunk at a time."""

    tries = 1
    timeout = 900

    async def handle(self, ctx: Context) -> None:
        failures: list[str] = []
        async for watchers in rollups.chunks(
            ctx.db, "watcher", WATCHERS_PER_CHUNK, self.first_id, self.last_id
        ):
            try:
                async with bulk_transaction(ctx) as db:
                    await rollups.store(db, self.day, "watcher", watchers)
            except UNREACHABLE:
                raise
            except asyncpg.PostgresError as error:
                failures.append(f"from watcher {watchers[0]}: {error}")
                if len(failures) > TOLERATED_CHUNK_FAILURES:
                    raise Fail(
                        f"aborted at the third failed chunk; {'; '.join(failures)}"
                    ) from error
        if failures:
            raise Fail(f"all chunks are stored but {'; '.join(failures)}")


class BuildCombinedRollups(PipelineJob):
    """Total the day for each workspace, or each owner, counting every profile once."""

    scope: Literal["workspace", "owner"]

    timeout = 900

    async def handle(self, ctx: Context) -> None:
        async for ids in rollups.chunks(ctx.db, self.scope, WORKSPACES_PER_CHUNK):
            async with bulk_transaction(ctx) as db:
                await rollups.store(db, self.day, self.scope, ids)


class ScoreProfiles(PipelineJob):
    """Turn the figures of all batches into percentiles and scores."""

    timeout = 900

    async def handle(self, ctx: Context) -> None:
        async with bulk_transaction(ctx) as db:
            await figures.store_scores(db, self.day, ctx.deps.settings.pipeline)


class BuildLeaderboardsJob(PipelineJob):
    """Rank the profiles of each workspace."""

    async def handle(self, ctx: Context) -> None:
        async with bulk_transaction(ctx) as db:
            await leaderboards.store(db, self.day, ctx.deps.settings.pipeline, is_global=False)


class BuildGlobalLeaderboardsJob(PipelineJob):
    """Rank all profiles."""

    async def handle(self, ctx: Context) -> None:
        async with bulk_transaction(ctx) as db:
            await leaderboards.store(db, self.day, ctx.deps.settings.pipeline, is_global=True)


class CalculateTrendingScoresBatch(RangeJob):
    """Compare the last 7 days' growth with the 21 before, for a range of profiles."""

    async def handle(self, ctx: Context) -> None:
        async with bulk_transaction(ctx) as db:
            await figures.store_trends(db, self.day, self.first_id, self.last_id)


class RunPipelinePhase3(PipelineJob):
    """Finish the day and, if it is the newest, show it to readers all at once."""

    async def handle(self, ctx: Context) -> None:
        settings = ctx.deps.settings
        is_news = self.day >= (await ctx.now()).date() - timedelta(days=1)
        async with bulk_transaction(ctx) as db:
            await publishing.take_turn(db)
            await publishing.finish_day(db, self.day, settings.pipeline)
            if self.day != await publishing.newest_day(db):
                return
            await publishing.replace_explorer(db, self.day, settings.pipeline)
            await snapshots.forget_old_changes(db)
            if is_news:
                for entry in await leaderboards.newcomers(
                    db, self.day, settings.pipeline.notify_rank
                ):
                    await notify_leaderboard_entry(ctx.box, db, settings, self.day, entry)
            # Last, since it locks profiles until the commit.
            await leaderboards.mark_members(db, self.day)
