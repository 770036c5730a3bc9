"""What this process runs: the jobs of its apps and modules, with config.toml laid over them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, TypeVar

from postbox.app import App
from postbox.config import ConfigError, Settings
from postbox.config.errors import Owners
from postbox.config.modules import import_all, resolve
from postbox.config.queues import QueueSettings, ScheduleSettings, SupervisorSettings
from postbox.config.section import given
from postbox.config.sources import match_name
from postbox.queues.definition.registry import Registry
from postbox.queues.errors import DefinitionError
from postbox.queues.job import Job, JobType
from postbox.queues.options import Group, Limit, QueueDefaults, Schedule, WorkOptions
from postbox.spelling import suggestion

T = TypeVar("T")
PRIORITY = "-priority"


@dataclass
class Inventory:
    settings: Settings
    app_jobs: list[type[Job]]
    own: list[type[Job]]  # of the modules in `jobs`
    default_queues: dict[str, QueueDefaults]
    default_limits: dict[str, Limit]
    default_schedules: dict[str, Schedule]
    lifespan: Callable[..., Any] | None  # of a module in `jobs`

    @property
    def jobs(self) -> list[type[Job]]:
        return self.app_jobs + self.own

    def registry(self) -> Registry:
        queues = dict(self.default_queues)
        for name, table in self._queues().items():
            changes = given(table, without=["concurrency"])
            queues[name] = replace(queues.get(name, QueueDefaults()), **changes)
        return Registry(
            self.jobs,
            limits=self._limits(),
            default_limits=self.default_limits,
            queues=queues,
            schedules=self._schedules(),
        )

    def groups(self, queues: Iterable[str]) -> list[Group]:
        """A pool for each supervisor, and one for each other queue and its priority twin."""
        groups = [_group(name, table) for name, table in self.settings.supervisors.items()]
        slots = {name: its.concurrency for name, its in self._queues().items() if its.concurrency}
        rest = [queue for queue in queues if not any(queue in group.queues for group in groups)]
        twins = {queue + PRIORITY for queue in rest}.intersection(rest) - slots.keys()
        for queue in rest:
            concurrency = slots.get(queue, self.settings.worker.concurrency)
            if queue + PRIORITY in twins:
                groups.append(
                    Group([queue + PRIORITY, queue], concurrency, balance="strict", name=queue)
                )
            elif queue not in twins:
                groups.append(Group([queue], concurrency, name=queue))
        return groups

    def work_options(self) -> WorkOptions:
        worker = self.settings.worker
        return WorkOptions(
            lease=worker.lease,
            grace=worker.grace,
            history=worker.history_days * 86_400 or None,
            children=worker.children or None,
        )

    def _queues(self) -> dict[str, QueueSettings]:
        """A queue's own table wins over its supervisor's."""
        values: dict[str, dict[str, Any]] = {name: {} for name in self.default_queues}
        for supervisor in self.settings.supervisors.values():
            for name in supervisor.queues:
                inherited = QueueSettings(tries=supervisor.tries, timeout=supervisor.timeout)
                values.setdefault(name, {}).update(given(inherited))
        known = [*values, *(job.__jobspec__.queue for job in self.jobs)]
        for name, its in self.settings.queues.items():
            values.setdefault(match_name(name, known), {}).update(given(its))
        return {name: QueueSettings(**its) for name, its in values.items()}

    def _limits(self) -> dict[str, Limit]:
        known = [*self.default_limits, *(name for job in self.jobs for name in job.limits)]
        limits = {}
        for spelling, its in self.settings.limits.items():
            name = match_name(spelling, known)
            try:
                limits[name] = replace(self.default_limits.get(name, Limit()), **given(its))
            except DefinitionError as error:
                raise ConfigError(f"limits.{name}: {error}") from None
        return limits

    def _schedules(self) -> dict[str, Schedule]:
        declared = {job.__jobspec__.name: job.__jobspec__.schedule for job in self.jobs}
        declared |= self.default_schedules
        schedules = dict(self.default_schedules)
        for spelling, table in self.settings.schedules.items():
            name = match_name(spelling, declared)
            schedules[name] = _schedule(name, table, declared)
        return schedules


def take_inventory(settings: Settings, jobs: Iterable[type[Job]] = ()) -> Inventory:
    """`jobs` are served besides those of the apps and the modules."""
    apps = settings.installed
    app_jobs: list[type[Job]] = []
    app_limits = {}
    for app in apps:
        modules = _import_jobs(part for part in app.jobs if isinstance(part, str))
        app_jobs += [part for part in app.jobs if not isinstance(part, str)]
        app_jobs += _jobs_in(modules)
        app_limits[app] = _limits_in(modules) | dict(app.limits)

    modules = _import_jobs(settings.jobs)
    return Inventory(
        settings,
        app_jobs=list(dict.fromkeys(app_jobs)),
        own=[job for job in dict.fromkeys([*_jobs_in(modules), *jobs]) if job not in app_jobs],
        default_queues=_merged("queue", {app: resolve(app.queues, "queue") for app in apps}),
        default_limits=_merged("limit", app_limits) | _limits_in(modules),
        default_schedules=_merged("schedule", {app: app.schedules for app in apps}),
        lifespan=_lifespan_in(modules),
    )


def _import_jobs(names: Iterable[str]) -> list[ModuleType]:
    return [module for name in names for module in import_all(name, "job")]


def _merged(kind: str, by_app: Mapping[App, Mapping[str, T]]) -> dict[str, T]:
    owners = Owners(kind)
    merged = {}
    for app, parts in by_app.items():
        for name, part in parts.items():
            owners.add(name, app)
            merged[name] = part
    return merged


def _limits_in(modules: list[ModuleType]) -> dict[str, Limit]:
    return {
        name: limit
        for module in modules
        if isinstance(vars(module).get("LIMITS"), Mapping)
        for name, limit in module.LIMITS.items()
        if isinstance(limit, Limit)
    }


def _lifespan_in(modules: list[ModuleType]) -> Callable[..., Any] | None:
    found = {module.lifespan: module.__name__ for module in modules if "lifespan" in vars(module)}
    if len(found) > 1:
        names = " and ".join(found.values())
        raise ConfigError(f"jobs: only one module may define lifespan(), but {names} do.")
    return next(iter(found), None)


def _jobs_in(modules: list[ModuleType]) -> list[type[Job]]:
    found: list[Any] = [
        value for module in modules for value in vars(module).values() if isinstance(value, JobType)
    ]
    return [job for job in dict.fromkeys(found) if job is not Job and job.__jobspec__.runnable]


def _group(name: str, supervisor: SupervisorSettings) -> Group:
    return Group(name=name, **given(supervisor, without=["tries", "timeout"]))


def _schedule(
    name: str, table: ScheduleSettings, declared: Mapping[str, Schedule | None]
) -> Schedule:
    if name not in declared and not table.job:
        advice = suggestion(name, declared)
        raise ConfigError(f"schedules.{name} is not named after a job, so it needs `job`.{advice}")
    schedule = declared.get(name)
    if schedule:
        return replace(schedule, **given(table))
    if not table.cron:
        existing = sorted(other for other in declared if declared[other])
        raise ConfigError(
            f"schedules.{name} would be a new schedule, so it needs `cron`. "
            f"Those that exist: {', '.join(existing) or 'none'}."
        )
    return Schedule(**given(table))
