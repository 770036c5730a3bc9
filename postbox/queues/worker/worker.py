"""A worker: it registers, runs its pools and chores, and connects them to each other."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import anyio
import msgspec
import orjson

from postbox.database import Queries, SchemaTooNew, to_json
from postbox.database.migrations import KnownMigrations
from postbox.queues.children.children import Children
from postbox.queues.context import Context
from postbox.queues.definition.registry import Registry
from postbox.queues.definition.spec import JobSpec
from postbox.queues.errors import to_seconds
from postbox.queues.events import Events
from postbox.queues.job import Middleware
from postbox.queues.options import Group, WorkOptions
from postbox.queues.running.claim import Services
from postbox.queues.running.outcomes import outcome_of
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import PATIENT, EngineDatabase
from postbox.queues.runtime.listener import Listener
from postbox.queues.worker import shutdown
from postbox.queues.worker.admission import Admission
from postbox.queues.worker.claims import Claimant, ClaimKey
from postbox.queues.worker.lanes import Lane, Lanes
from postbox.queues.worker.liveness.lease import ProcessLease, Registration, acquit
from postbox.queues.worker.liveness.reaper import Reaper
from postbox.queues.worker.progress import Progress
from postbox.queues.worker.recorder import Recorder
from postbox.queues.worker.shutdown import Ending, Shutdown, Stop, until
from postbox.queues.worker.slot_pool import SharedParts, SlotPool
from postbox.queues.worker.status import DatabaseStatus
from postbox.queues.worker.surveyor import Surveyor
from postbox.queues.worker.suspects import Suspects
from postbox.queues.worker.tracks import Track
from postbox.queues.worker.upkeep import Scheduler, Upkeep

sql = Queries(__file__)
log = logging.getLogger("postbox.worker")


@dataclass(frozen=True)
class Equipment:
    """What a client gives its workers."""

    services: Services
    background: Background
    registry: Registry
    listener: Listener
    events: Events
    children: Children
    migrations: KnownMigrations
    missing: dict[str, str]  # a job's name to the reason why it cannot run here
    middleware: Callable[[], Sequence[Middleware]]
    mask: Callable[[str], str]
    tick: Callable[[Sequence[str]], Awaitable[int]]
    store_logs: Callable[[], Awaitable[None]]


class Worker:
    def __init__(self, equipment: Equipment, groups: Sequence[Group], options: WorkOptions) -> None:
        services = equipment.services
        registry = equipment.registry
        self._equipment = equipment
        self._groups = groups
        self._options = options
        self._poll = max(to_seconds(options.poll, "poll"), 0.01)
        self._db = EngineDatabase(services.engine, PATIENT, silence=15)
        self._limiter = services.limiter
        self._status = DatabaseStatus(equipment.mask)
        self._shutdown = Shutdown(options)
        self._lease = self._new_lease()
        self._schedules = [
            name
            for name, schedule in registry.schedules.items()
            if options.schedules and schedule.job not in equipment.missing
        ]
        self._sizes: dict[str, int] = {}
        self._server_started_at: datetime | None = None
        self._too_new: SchemaTooNew | None = None
        self._life: asyncio.Future[None] | None = None
        self._longest_timeout = 0.0
        self._loop = asyncio.get_running_loop()

    async def run(self, stop: Stop) -> Ending:
        """Cancelling puts running jobs back at once. Setting `stop` lets them finish first."""
        # In another task, so that the caller's cancellation reaches jobs only by an orderly stop.
        life = self._loop.create_future()
        self._life = life
        self._equipment.background.start_in_context(self._live, stop, life)
        try:
            await asyncio.shield(life)
        finally:
            await self.close()
        if self._too_new:
            raise self._too_new
        return self._shutdown.why or "stopped"

    async def close(self) -> None:
        """Puts running jobs back now."""
        if self._life and not self._life.done():
            self._shutdown.hurry()
            with anyio.CancelScope(shield=True):
                await asyncio.shield(self._life)

    async def _live(self, stop: Stop, life: asyncio.Future[None]) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                self._assemble(Background(tasks))
                await self._upkeep.agree_on_history(self._configured_history())
                await self._register()
                for pool in self._pools:
                    pool.slots.tasks = tasks
                    tasks.start_soon(pool.run)
                    if pool.balancer.follows_work:
                        tasks.start_soon(self._balance, pool)
                for chore in self._chores(stop):
                    tasks.start_soon(chore)
                all_stopped = await self._shutdown.end_jobs(self._pools, self._admission)
                await self._leave(all_stopped)
                tasks.cancel_scope.cancel()
        except ExceptionGroup as errors:
            life.set_exception(errors.exceptions[0] if len(errors.exceptions) == 1 else errors)
        finally:
            self._lease.stop()
            if not life.done():
                life.set_result(None)

    def _assemble(self, background: Background) -> None:
        equipment = self._equipment
        services = equipment.services
        engine = services.engine
        self._recorder = Recorder(
            services,
            background,
            equipment.events,
            self._status,
            recorded=self._note_recorded,
            moved_on=lambda: self._admission.note_change(),
            worth_waiting_for=self._outcomes_worth_waiting_for,
        )
        self._suspects = Suspects(self._held, self._is_busy)
        self._admission: Admission = Admission(
            self._recorder,
            self._suspects,
            self._limiter.gates,
            is_open=self._may_claim,
            room_in_children=self._room_in_children,
            max_jobs=self._options.max_jobs,
        )
        self._claimant = Claimant(
            services,
            known=self._known_claims,
            lost=self._interrupt_lost,
            misfit=self._recorder.add_misfit,
        )
        progress = Progress(engine, background, lambda: self._lease.process, self._held)
        lanes = Lanes(
            equipment.registry,
            equipment.middleware,
            equipment.missing,
            progress.note_change,
            self._allow_for_timeout,
        )
        parts = SharedParts(
            self._options,
            self._poll,
            lanes,
            self._claimant,
            self._admission,
            self._recorder,
            self._limiter.gates,
            self._status,
            claimed=self._note_claimed,
            survey_soon=lambda: self._surveyor.survey_soon(),
            stuck=self._shutdown.begin_grace,
        )
        self._pools = [SlotPool(group, parts) for group in self._groups]
        self._admission.slots = sum(pool.size for pool in self._pools)
        self._surveyor: Surveyor = Surveyor(
            self._db,
            self._pools,
            equipment.listener,
            self._limiter,
            self._status,
            poll=self._poll,
            read_controls=self._apply_controls,
        )
        self._upkeep = Upkeep(engine, self._status, lanes.all, equipment.store_logs)
        self._reaper = Reaper(engine, self._status, lambda: self._lease, self._surveyor.survey_soon)
        self._scheduler = Scheduler(
            partial(equipment.tick, self._schedules),
            self._status,
            self._surveyor.read_controls_soon,
        )

    def _chores(self, stop: Stop) -> list[Callable[[], Coroutine[Any, Any, None]]]:
        return [
            self._surveyor.run,
            self._reaper.run,
            self._scheduler.run,
            self._upkeep.store_regularly,
            self._upkeep.prune_regularly,
            partial(self._upkeep.vacuum_regularly, self._count_claimed),
            self._watch_claims,
            self._watch_schema,
            self._end_when_empty,
            self._shutdown.watch_time,
            partial(self._shutdown.watch, stop),
        ]

    def _configured_history(self) -> float | None:
        history = self._options.history
        return None if history is None else to_seconds(history, "history")

    # Joining and leaving.

    def _new_lease(self) -> ProcessLease:
        url = self._equipment.services.engine.url
        return ProcessLease(url, to_seconds(self._options.lease, "lease"), self)

    async def _register(self) -> None:
        registry = self._equipment.registry
        used_limits = {name for spec in registry.specs.values() for name in spec.limits}
        registration = Registration(
            queues=[queue for pool in self._pools for queue in pool.queues],
            names=[name for name, spec in registry.by_any_name.items() if not spec.cls.remote],
            missing=to_json(self._equipment.missing),
            schedules=list(registry.schedules),
            limits=[*used_limits.union(registry.limits)],
        )
        lease = self._new_lease()
        await lease.begin(self._db, registration)
        lease.allow_for_timeout(self._longest_timeout)
        self._lease.stop()
        self._lease = lease
        self._claimant.begin(lease.process)

    async def _watch_claims(self) -> None:
        """After the lease was lost, goes on under a new id once nothing of the old one is left."""
        while True:
            await anyio.sleep(min(self._lease.seconds / 10, self._poll))
            with self._status.reporting():
                if not self._lease.is_lost:
                    await self._claimant.resolve_doubt()
                elif not self._is_busy() and not self._shutdown.why:
                    await acquit(self._db, self._lease.process)
                    await self._register()
                    log.warning("this process was taken for dead, and its jobs went to others")
                    self._admission.note_change()

    async def _watch_schema(self) -> None:
        """Stops the worker if a breaking upgrade began while it was cut off or frozen."""
        while not self._too_new:
            await anyio.sleep(self._lease.seconds / 2)
            try:
                with self._status.reporting():
                    await self._equipment.migrations.refuse_newer_schema(self._db)
            except SchemaTooNew as error:
                self._too_new = error
                self._shutdown.hurry()

    async def _end_when_empty(self) -> None:
        """Empty is a fresh survey after which nothing could be claimed, or is about to be."""

        def are_asleep() -> bool:
            return all(pool.alarm.asleep for pool in self._pools)

        while self._options.until_empty and not self._shutdown.why:
            await until(lambda: not self._is_busy() and are_asleep())
            before = self._count_claimed()
            with self._status.reporting():
                await self._surveyor.survey()
                await self._claimant.resolve_doubt()
                await self._reaper.look()
                await self._scheduler.tick_if_due()
                await self._surveyor.survey()
                await until(are_asleep)
                if before != self._count_claimed():
                    continue
                expected = [self._reaper.expects_work, *(p.expects_work() for p in self._pools)]
                if not any(expected) and not self._surveyor.expects_work:
                    self._shutdown.begin("empty")
                    return
                await anyio.sleep(0.01)
                continue
            await anyio.sleep(0.25)

    async def _leave(self, all_stopped: bool) -> None:
        recorder = self._recorder
        patience = shutdown.FLUSH_TIMEOUT
        await until(lambda: recorder.is_idle, patience)
        await until(lambda: recorder.is_idle or not self._lease.is_current, 10 * patience)
        with anyio.move_on_after(patience):
            await self._upkeep.store()
        if not all_stopped:
            overdue = [ctx for ctx in self._held() if ctx.interrupted == "timeout"]
            await self._lease.exit(self._db, "a job will not stop", _as_timeouts(overdue))
        with anyio.move_on_after(patience):
            with self._status.reporting("its lease will run out by itself"):
                await self._lease.leave(self._db)
            await self._equipment.events.finish()

    # What the parts ask and tell.

    async def _apply_controls(self) -> None:
        """Follows what operators and other hosts have decided."""
        controls = await self._db.fetchone(
            sql.controls, self._lease.process, self._schedules, self._options.schedules
        )
        self._admission.paused = frozenset(controls["paused"])
        sizes = orjson.loads(controls["sizes"] or "{}")
        if sizes != self._sizes:
            self._sizes = sizes
            for pool in self._pools:
                pool.balancer.resize(sizes)
            self._admission.slots = sum(pool.size for pool in self._pools)
        self._limiter.follow(controls["rules"])
        if cancelled := set(controls["cancelled"]):
            for pool in self._pools:  # a chunk is stopped only if all of it is cancelled
                pool.interrupt("cancel", lambda ctx: cancelled.issuperset(ctx.ids))
        if controls["stop_asked"]:
            self._shutdown.begin("restart")
        self._shutdown.check_memory()
        self._scheduler.plan(controls["next_tick"])
        if self._server_started_at not in (None, controls["server_started_at"]):
            await self._claimant.doubt()
        self._server_started_at = controls["server_started_at"]

    async def _balance(self, pool: SlotPool) -> None:
        while True:
            await anyio.sleep(max(to_seconds(pool.group.cooldown, "cooldown"), 0.05))
            with self._status.reporting():
                await pool.balancer.follow_work(self._db, pool.served_tracks())

    def _note_claimed(self, calls: list[Context], track: Track) -> None:
        self._suspects.note_started(calls, track.crashes)
        self._surveyor.note_claims()
        self._admission.jobs_left -= len(calls)
        if self._admission.jobs_left <= 0:
            self._shutdown.begin("max_jobs")
        if not self._lease.is_safe:  # the answer was so late that others may have these jobs
            self.lease_changed()

    def _note_recorded(self, lanes: Iterable[Lane], queued_more: bool) -> None:
        gates = self._limiter.gates
        limits = {name for lane in lanes for name in lane.spec.limits}
        if freed := {name for name in limits if "concurrency" in gates[name].rule}:
            for name in freed:
                if gates[name].lacks_slot:
                    gates[name].reopen()
            for pool in self._pools:
                pool.note_freed_slots(freed)
        if queued_more and self._surveyor.any_hot:
            self._surveyor.survey_soon()
        self._shutdown.check_memory()

    def _interrupt_lost(self, lost: set[ClaimKey]) -> None:
        def is_lost(ctx: Context) -> bool:
            return (ctx.id, ctx.claim.started_at) in lost

        for pool in self._pools:
            pool.interrupt("put_back", is_lost)
        self._surveyor.survey_soon()

    def _allow_for_timeout(self, seconds: float) -> None:
        self._longest_timeout = seconds
        self._lease.allow_for_timeout(seconds)

    def _outcomes_worth_waiting_for(self) -> int:
        """While jobs are claimed ahead, none waits for an outcome, and larger writes cost less."""
        if not self._surveyor.any_hot:
            return 0
        return max((pool.size // 2 for pool in self._pools if pool.has_jobs_ahead), default=0)

    def _room_in_children(self, spec: JobSpec) -> int:
        return self._equipment.children.room(spec, sum(ctx.job.process for ctx in self._held()))

    def _may_claim(self) -> bool:
        return not self._shutdown.why and self._lease.is_kept and self._lease.is_safe

    def _is_busy(self) -> bool:
        if self._admission.calls_asked or not self._recorder.is_idle:
            return True
        return any(pool.held for pool in self._pools)

    def _count_claimed(self) -> int:
        return sum(pool.claimed for pool in self._pools)

    def _held(self) -> Iterator[Context]:
        for pool in self._pools:
            if pool.held:
                yield from pool

    def _known_claims(self) -> Iterator[ClaimKey]:
        yield from self._recorder.claims()
        for ctx in self._held():
            yield from ((job_id, ctx.claim.started_at) for job_id in ctx.ids)

    # What the lease's thread asks and tells.

    def lease_changed(self) -> None:
        if not self._lease.is_safe:
            for pool in self._pools:
                pool.interrupt("put_back", lambda _: True, cleanup=self._lease.seconds / 20)
        self._admission.note_change()

    def latest_deadline(self) -> float | None:
        return max(map(_deadline_of, self._held()), default=None)

    def blocker_deadline(self) -> float | None:
        blocker = self._blocker()
        return blocker.deadline if blocker else self.latest_deadline()

    def blocker_runs(self) -> str | None:
        """If the blocker is a task that a handler started, any job that has started may be it."""
        blocker = self._blocker()
        started = [ctx for ctx in self._held() if ctx.deadline < math.inf]
        return _as_timeouts([blocker] if blocker else started)

    def describe_pools(self) -> object:
        return [
            {
                "name": pool.group.name,
                "balance": pool.group.balance,
                "slots": pool.size,
                "queues": [
                    {"queue": each.queue, "slots": each.cap, "running": each.held}
                    for each in pool.queues.values()
                ],
            }
            for pool in self._pools
        ]

    def _blocker(self) -> Context | None:
        task = asyncio.current_task(self._loop)
        busy = (pool.slots.run_by(task) for pool in self._pools if task and pool.held)
        return next(filter(None, busy), None)


def _deadline_of(ctx: Context) -> float:
    """A job that has not started counts as if it had when it was claimed."""
    if ctx.deadline < math.inf:
        return ctx.deadline
    timeout: float = ctx.claim.lane.timeout
    return ctx.claim.asked_at + timeout


def _as_timeouts(calls: Iterable[Context]) -> str | None:
    runs = []
    for ctx in calls:
        for member in ctx.members or (ctx,):
            member.interrupted = "timeout"
            error = TimeoutError("it would not stop, so its process exited")
            runs.append(outcome_of(member, error, ctx.claim.policy.timeout).run)
    return msgspec.json.encode(runs).decode() if runs else None
