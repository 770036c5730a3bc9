"""A run of the pipeline: one chain of batches for one day."""

from collections.abc import Sequence
from datetime import date, timedelta

import msgspec

from postbox import Context, Flow, Job, JobFilter, JobInfo, Postbox, UnknownId, batch, chain
from postbox.config import Settings
from postbox.database import Database
from postbox.handlers.pipeline.jobs import phases
from postbox.handlers.pipeline.store import figures, publishing, rollups

BACKLOG_PRIORITY = -10
OPEN_STATES = ("waiting", "running")


class Progress(msgspec.Struct):
    state: str
    done: int
    total: int
    flows: list[int]

    @property
    def has_ended(self) -> bool:
        return self.state not in OPEN_STATES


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
        if flow_id and await _is_open(box, db, flow_id):
            return flow_id
        flow_id = await box.dispatch(
            await _plan(db, settings, day), connection=db, priority=priority
        )
        await publishing.record_start(db, day, flow_id)
        return flow_id


async def resume_run(box: Postbox, day: date) -> int | None:
    """Retry the failed jobs of the day's last run. None if that run has not failed."""
    flow_id = await publishing.flow_of_day(box.db, day)
    stopped = await progress(box, flow_id) if flow_id else None
    if not flow_id or not stopped or not await failures(box, stopped):
        return None
    await box.flows.retry(flow_id)
    return flow_id


async def progress(box: Postbox, flow_id: int) -> Progress | None:
    """How many of a run's jobs are done. None once its chain has been pruned."""
    try:
        flows = (await box.flows.tree(flow_id)).flows
    except UnknownId:
        return None
    # The chain counts each of its batches as one member, which is no job.
    batches = flows[1:]
    batches_done = sum(flow.state == "succeeded" for flow in batches)
    return Progress(
        state=flows[0].state,
        done=sum(flow.succeeded for flow in flows) - batches_done,
        total=sum(flow.total for flow in flows) - len(batches),
        flows=[flow.id for flow in flows],
    )


async def failures(box: Postbox, run: Progress) -> list[JobInfo]:
    return [
        job
        for flow in run.flows
        for job in await box.jobs.find(JobFilter(flow=flow, states=["failed"]))
    ]


async def _is_open(box: Postbox, db: Database, flow_id: int) -> bool:
    try:
        return (await box.flows.get(flow_id, connection=db)).state in OPEN_STATES
    except UnknownId:
        return False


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
