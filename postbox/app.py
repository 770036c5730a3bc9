"""What an application brings to Postbox. docs/apps.md walks through one.

Every command imports this module and each app's own, `postbox --help` too. So a part that is slow
to import is given by its name, and is imported only by what needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path

    from postbox.config.section import Section
    from postbox.http.routing import Routes
    from postbox.monitoring.attention import Monitor
    from postbox.monitoring.doctor.findings import Check
    from postbox.queues.job import Job
    from postbox.queues.options import Limit, QueueDefaults, Schedule


class DashboardPage(NamedTuple):
    """A page in the menu. `module`.js draws `path`, and `detail`.js draws `path`/7."""

    path: str
    title: str
    module: str
    detail: str | None = None


class Alias(NamedTuple):
    """An environment variable that sets `key`. When it does, the keys in `also` are set too."""

    variable: str
    key: str
    also: Mapping[str, str] = {}


@dataclass(eq=False, repr=False)
class App:
    """An application. `apps` in config.toml names the modules that define one as `app`.

    In place of a table, a check, a monitor, the queues or the lifespan, "module:name" may stand.
    """

    name: str
    """Also the name of its database schema."""

    _: KW_ONLY

    jobs: Sequence[type[Job] | str] = ()
    """Job classes, or modules and packages that hold them and may define `LIMITS`."""

    queues: Mapping[str, QueueDefaults] | str = field(default_factory=dict)
    limits: Mapping[str, Limit] = field(default_factory=dict)
    schedules: Mapping[str, Schedule] = field(default_factory=dict)
    """These three are defaults, over which config.toml wins key by key."""

    settings: Mapping[str, type[Section] | str] = field(default_factory=dict)
    """Its tables of config.toml. A subclass of one of Postbox's own tables adds keys to it."""

    aliases: Sequence[Alias] = ()

    migrations: Path | str | None = None
    """The folder that holds `migrations/`, and `functions/` if it has SQL functions."""

    routes: Sequence[Routes | str] = ()
    """Route tables, or modules and packages that define one as `routes`."""

    scopes: Sequence[str] = ()
    """Token scopes. Such a token opens only the routes that name its scope."""

    secret_paths: Sequence[str] = ()
    """Beginnings of paths, such as "/invitations/". What follows one is masked like a secret."""

    commands: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each module, its click commands' names and their lines in `--help`. "" hides one."""

    pages: Sequence[DashboardPage] = ()
    assets: Sequence[Path | str] = ()
    """Folders with the pages' modules. Their files are served together at /assets/NAME/."""

    checks: Sequence[Check | str] = ()
    """What `postbox doctor` also runs."""

    alerts: Sequence[Monitor | str] = ()

    lifespan: Callable[..., Any] | str | None = None
    """Entered by processes that run jobs or serve HTTP. It yields `deps.state[NAME]`."""

    def __post_init__(self) -> None:
        for part in ("jobs", "routes", "scopes", "secret_paths", "assets", "checks", "alerts"):
            given = getattr(self, part)
            if isinstance(given, str):  # which would be read letter by letter
                raise TypeError(f"An App's {part} is a list: write [{given!r}]")

    def __str__(self) -> str:
        return f"app {self.name}"
