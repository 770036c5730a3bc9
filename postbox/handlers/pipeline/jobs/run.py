"""A run of the pipeline: one chain of batches for one day."""

from collections.abc import Sequence
from datetime import date, timedelta

import msgspec

from postbox import Context, Flow, Job, JobFilter, JobInfo, Postbox, batch, chain
from postbox.config import Settings
from postbox.database import Database, Queries
from postbox.handlers.pipeline.jobs import phases
from postbox.handlers.pipeline.store import figures, publishing, rollups

sql = Queries(__file__)

BACKLOG_PRIORITY = -10


class Progress(msgspec.Struct):
    state: str
    done: int
    total: int
    flows: list[int]

    @property
    def has_ended(self) -> bool:
        return self.state not in ("waiting", "running")


class RunPipeline(Job):
    """Start the pipeline for a day. By default, for yesterday and every day that was missed."""

    day: date | None = None

    queue = "pipeline"
    schedule = "45 0 * * *"
    timeout = 900
    unique = True

    async def handle(self, ctx: Context) -> int:
        day = self.day or (await ctx.now()).date() - timedelta(days=1)
        flow_id = await start_run(ctx.box, ctx.deps.settings, day)
        if not self.day:
            owed = await publishing.days_owed(ctx.db, before=day)
            if owed:
                ctx.log.warning("%s", describe_backlog(owed))
                await start_backlog(ctx.box, ctx.deps.settings, owed)
        return flow_id


def describe_backlog(days: Sequence[date]) -> str:
    if len(days) == 1:
        return f"Also working out {days[0]}."
    return f"Also working out {len(days)} earlier days, from {min(days)} to {max(days)}."


async def start_backlog(box: Postbox, settings: Settings, days: Sequence[date]) -> dict[date, int]:
    """Start runs that give way to the newest day's, and return their chains' ids."""
    return {day: await start_run(box, settings, day, BACKLOG_PRIORITY) for day in days}


async def start_run(box: Postbox, settings: Settings, day: date, priority: int = 0) -> int:
    """Returns the id of the day's chain, which is a new one unless one is still running."""
    async with box.db.acquire() as db, db.transaction():
        await publishing.take_turn(db)
        flow_id = await publishing.flow_of_day(db, day)
        if flow_id and (earlier := await progress(db, flow_id)) and not earlier.has_ended:
            return flow_id
        flow_id = await box.dispatch(
            await _plan(db, settings, day), connection=db, priority=priority
        )
        await publishing.record_start(db, day, flow_id)
        return flow_id


async def resume_run(box: Postbox, day: date) -> int | None:
    """Retry the failed jobs of the day's last run. None if that run has not failed."""
    flow_id = await publishing.flow_of_day(box.db, day)
    if (
        not flow_id
        or not (stopped := await progress(box.db, flow_id))
        or not await failures(box, stopped)
    ):
        return None
    await box.flows.retry(flow_id)
    return flow_id


async def progress(db: Database, flow_id: int) -> Progress | None:
    """None once the chain has been pruned."""
    row = await db.fetchrow(sql.progress, flow_id)
    return Progress(**row) if row else None


async def failures(box: Postbox, run: Progress) -> list[JobInfo]:
    return [
        job
        for flow in run.flows
        for job in await box.jobs.find(JobFilter(flow=flow, states=["failed"]))
    ]


async def _plan(db: Database, settings: Settings, day: date) -> Flow:
    profiles = await figures.profile_ranges(db, settings.pipeline.batch_size)
    watchers = await rollups.watcher_ranges(db)

    def each(job: type[phases.RangeJob], ranges: list[tuple[int, int]]) -> list[Job]:
        return [job(day=day, first_id=first, last_id=last) for first, last in ranges]

    return chain(
        batch(
            *each(phases.CalculateProfileMetricsBatch, profiles),
            name=f"Pipeline {day}: figures",
        ),
        batch(
            phases.ScoreProfiles(day=day),
            phases.BuildCombinedRollups(day=day, scope="owner"),
            phases.BuildCombinedRollups(day=day, scope="workspace"),
            *each(phases.BuildDailyRollupsBatch, watchers),
            name=f"Pipeline {day}: scores and rollups",
        ),
        batch(
            phases.BuildLeaderboardsJob(day=day),
            phases.BuildGlobalLeaderboardsJob(day=day),
            *each(phases.CalculateTrendingScoresBatch, profiles),
            name=f"Pipeline {day}: leaderboards and trends",
        ),
        phases.RunPipelinePhase3(day=day),
        name=f"Pipeline {day}",
    )
