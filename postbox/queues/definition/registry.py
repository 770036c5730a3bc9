"""The jobs, limits and schedules that one process knows. It needs no database."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from postbox.queues.definition.checks import MAX_NAME, check_name, unknown
from postbox.queues.definition.spec import JobSpec, Policy
from postbox.queues.definition.storable import encode_other
from postbox.queues.errors import DefinitionError, DispatchError
from postbox.queues.job import Job, JobType
from postbox.queues.options import Limit, QueueDefaults, Schedule


class Registry:
    def __init__(
        self,
        jobs: Iterable[type[Job]] = (),
        *,
        limits: Mapping[str, Limit] | None = None,
        default_limits: Mapping[str, Limit] | None = None,
        queues: Mapping[str, QueueDefaults] | None = None,
        schedules: Mapping[str, Schedule] | None = None,
    ) -> None:
        self.specs: dict[str, JobSpec] = {}
        self.by_any_name: dict[str, JobSpec] = {}
        """Also under former names, and with the jobs that run hooks."""
        for cls in dict.fromkeys(jobs):
            self._add(cls)
        self.queue_defaults = dict(queues or {})
        self.configured_limits = frozenset(limits or ())
        self.limits = self._overlap_limits() | dict(default_limits or {}) | dict(limits or {})
        for name in self.limits:
            check_name(name, "A limit's name")
        self.configured_schedules = frozenset(schedules or ())
        declared = {name: spec.schedule for name, spec in self.specs.items() if spec.schedule}
        declared.update(schedules or {})
        self.schedules = {
            name: self._checked(name, schedule) for name, schedule in declared.items()
        }

    @property
    def queues(self) -> list[str]:
        """Every queue that a job, a schedule or a setting names."""
        of_jobs = [spec.queue for spec in self.specs.values() if not spec.cls.remote]
        of_schedules = [schedule.queue for schedule in self.schedules.values() if schedule.queue]
        return list(dict.fromkeys(["default", *self.queue_defaults, *of_jobs, *of_schedules]))

    def policy(self, spec: JobSpec, queue: str, *overrides: QueueDefaults) -> Policy:
        return spec.policy(*overrides, self.queue_defaults.get(queue, QueueDefaults()))

    def build(self, name: str, args: Mapping[str, Any] | bytes | str) -> Job:
        """The job for a name and arguments from outside, as JSON text or already parsed."""
        spec = self.by_any_name.get(check_name(name, "A job's name", DispatchError))
        if spec is None or spec.name not in self.specs:
            raise DispatchError(unknown("job", name, self.specs))
        try:
            if not isinstance(args, bytes | str):
                args = msgspec.json.encode(args, enc_hook=encode_other)
            job: Job = spec.decoder.decode(args)
        except RecursionError:
            raise DispatchError(f"{name}: job arguments are limited to 64 levels") from None
        except (msgspec.MsgspecError, UnicodeError, TypeError) as error:
            raise DispatchError(f"{name}: {error}") from None
        return job

    def describe(self) -> list[dict[str, Any]]:
        """Each job's effective settings, with durations in seconds."""
        described = []
        for name, spec in sorted(self.specs.items()):
            policy = self.policy(spec, spec.queue)
            settings = {
                "name": name,
                "queue": spec.queue,
                "tries": policy.tries or None,
                "timeout": policy.timeout or None,
                "backoff": list(policy.backoff),
                "retry_for": spec.retry_for,
                "unique": spec.cls.unique,
                "unique_for": spec.unique_for,
                "limits": list(spec.limits),
            }
            described.append(settings)
        return described

    def _add(self, cls: type[Job]) -> None:
        if not isinstance(cls, JobType) or cls is Job:
            raise DefinitionError(f"jobs must be subclasses of Job, and {cls!r} is not")
        spec = cls.__jobspec__
        if spec.abstract:
            raise DefinitionError(f"{spec.name} is abstract. List its subclasses instead.")
        if not spec.runnable:
            raise DefinitionError(f"{spec.name} needs a handle method")
        hooks = {state: _hook_for(spec, state) for state in spec.hooks}
        for name in (spec.name, *spec.former_names):
            if other := self.by_any_name.get(name):
                modules = f"{other.cls.__module__} and {cls.__module__}"
                raise DefinitionError(
                    f"Two jobs are named {name}, in {modules}. Give one a job_name."
                )
            self.by_any_name[name] = spec
            for state, hook in hooks.items():
                self.by_any_name[f"{name}.{state}"] = hook
        self.specs[spec.name] = spec

    def _overlap_limits(self) -> dict[str, Limit]:
        return {
            spec.overlap_limit: Limit(
                concurrency=1, per_key=spec.cls.without_overlapping is not True
            )
            for spec in self.specs.values()
            if spec.overlap_limit
        }

    def _checked(self, name: str, schedule: Schedule) -> Schedule:
        try:
            schedule.next_after(datetime.now(UTC))
            job = self.build(schedule.job or name, schedule.args)
        except (DefinitionError, DispatchError) as error:
            raise DefinitionError(f"Schedule {name}: {error}") from None
        return replace(schedule, job=job.__jobspec__.name)


def _hook_for(spec: JobSpec, state: str) -> JobSpec:
    """Make the job that runs a hook. As a job of its own, a hook also runs after a crash."""

    def call(self: Any, ctx: Any) -> Any:
        ctx.log.debug("running the %s hook of job %s", state, self.id)
        if state == "failed":
            return self.job.failed(ctx, self.error)
        return self.job.cancelled(ctx)

    async def handle(self: Any, ctx: Any) -> None:
        await call(self, ctx)

    def handle_blocking(self: Any, ctx: Any) -> object:
        result = call(self, ctx)
        return result if inspect.isawaitable(result) else None

    is_async = inspect.iscoroutinefunction(getattr(spec.cls, state))
    namespace = {
        "__annotations__": {"id": int, "job": spec.cls, "error": str},
        "handle": handle if is_async else handle_blocking,
        "queue": spec.queue,
        "job_name": f"{spec.name}.{state}"[:MAX_NAME],
    }
    hook: Any = JobType("Hook", (Job,), namespace)
    hook_spec: JobSpec = hook.__jobspec__
    hook_spec.owner = spec.cls
    return hook_spec
