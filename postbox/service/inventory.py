"""What this process runs: the jobs that its modules define, with config.toml laid over their defaults."""

import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.structs import asdict

from postbox.config import ConfigError, Settings
from postbox.config.errors import suggestion
from postbox.config.keys import match_name
from postbox.config.queues import BUILT_IN_QUEUES, QueueSettings, ScheduleSettings
from postbox.config.section import Section
from postbox.queues.definition.registry import Registry
from postbox.queues.errors import DefinitionError
from postbox.queues.job import Job, JobType
from postbox.queues.options import Group, Limit, QueueDefaults, Schedule, WorkOptions
from postbox.service.modules import import_all, import_built_in

PRIORITY = "-priority"


@dataclass
class Inventory:
    settings: Settings
    built_in: list[type[Job]]
    own: list[type[Job]]
    default_limits: dict[str, Limit]
    lifespan: Callable[..., Any] | None

    @property
    def jobs(self) -> list[type[Job]]:
        return self.built_in + self.own

    def registry(self) -> Registry:
        queues = {
            name: QueueDefaults(tries=its.tries, timeout=its.timeout)
            for name, its in self._queues().items()
        }
        return Registry(
            self.jobs,
            limits=self._limits(),
            default_limits=self.default_limits,
            queues=queues,
            schedules=self._schedules(),
        )

    def groups(self, queues: Iterable[str]) -> list[Group]:
        """A pool for each supervisor, and one for each other queue, which it shares with its priority twin."""
        groups = [
            Group(
                name=name, **{k: v for k, v in asdict(its).items() if k not in ("tries", "timeout")}
            )
            for name, its in self.settings.supervisors.items()
        ]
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
        """A queue's own table wins over its supervisor's, and that over the built-in default."""
        built_in = BUILT_IN_QUEUES if self.settings.creators.enabled else {}
        values = {name: _given(its) for name, its in built_in.items()}
        for supervisor in self.settings.supervisors.values():
            for name in supervisor.queues:
                inherited = QueueSettings(tries=supervisor.tries, timeout=supervisor.timeout)
                values.setdefault(name, {}).update(_given(inherited))
        known = [*values, *(job.__jobspec__.queue for job in self.jobs)]
        for name, its in self.settings.queues.items():
            values.setdefault(match_name(name, known), {}).update(_given(its))
        return {name: QueueSettings(**its) for name, its in values.items()}

    def _limits(self) -> dict[str, Limit]:
        known = [*self.default_limits, *(name for job in self.jobs for name in job.limits)]
        limits = {}
        for spelling, its in self.settings.limits.items():
            name = match_name(spelling, known)
            try:
                limits[name] = replace(self.default_limits.get(name, Limit()), **_given(its))
            except DefinitionError as error:
                raise ConfigError(f"limits.{name}: {error}") from None
        return limits

    def _schedules(self) -> dict[str, Schedule]:
        declared = {job.__jobspec__.name: job.__jobspec__.schedule for job in self.jobs}
        tables = {match_name(name, declared): its for name, its in self.settings.schedules.items()}
        return {name: _schedule(name, its, declared) for name, its in tables.items()}


def take_inventory(settings: Settings, jobs: Iterable[type[Job]] = ()) -> Inventory:
    """`jobs` are served besides those of the modules."""
    built_in = list(import_built_in("jobs")) if settings.creators.enabled else []
    own = [module for name in settings.jobs for module in _import_own(name)]
    lifespans = {
        vars(module)["lifespan"]: module.__name__ for module in own if "lifespan" in vars(module)
    }
    if len(lifespans) > 1:
        raise ConfigError(
            f"jobs: only one module may define lifespan(), but {' and '.join(lifespans.values())} do."
        )
    limits = {
        name: limit
        for module in built_in + own
        if isinstance(vars(module).get("LIMITS"), Mapping)
        for name, limit in module.LIMITS.items()
        if isinstance(limit, Limit)
    }
    ours = _jobs_in(built_in)
    theirs = [job for job in dict.fromkeys([*_jobs_in(own), *jobs]) if job not in ours]
    return Inventory(settings, ours, theirs, limits, next(iter(lifespans), None))


def _import_own(name: str) -> list[ModuleType]:
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    if name.endswith(".py") or "/" in name:
        module = name.removesuffix(".py").replace("/", ".").strip(".")
        raise ConfigError(f"jobs names modules, not files: write {module!r}.")
    try:
        return list(import_all(name))
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not _is_plumbing(frame.filename)
        ]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise ConfigError(
            f"Cannot import the job module {name}: {type(error).__name__}: {error}{place}"
        ) from error


def _is_plumbing(file: str) -> bool:
    return "importlib" in file or Path(file).is_relative_to(Path(__file__).parents[1])


def _jobs_in(modules: list[ModuleType]) -> list[type[Job]]:
    found: list[Any] = [
        value for module in modules for value in vars(module).values() if isinstance(value, JobType)
    ]
    return [job for job in dict.fromkeys(found) if job is not Job and job.__jobspec__.runnable]


def _schedule(
    name: str, table: ScheduleSettings, declared: Mapping[str, Schedule | None]
) -> Schedule:
    if name not in declared and not table.job:
        raise ConfigError(
            f"schedules.{name} is not named after a job, so it needs `job`.{suggestion(name, declared)}"
        )
    if schedule := declared.get(name):
        return replace(schedule, **_given(table))
    if not table.cron:
        scheduled = (
            ", ".join(sorted(name for name, schedule in declared.items() if schedule)) or "none"
        )
        raise ConfigError(
            f"schedules.{name} would be a new schedule, so it needs `cron`. Those that exist: {scheduled}."
        )
    return Schedule(**_given(table))


def _given(table: Section) -> dict[str, Any]:
    return {key: value for key, value in asdict(table).items() if value is not None}
