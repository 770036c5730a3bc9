"""The whole of config.toml."""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from msgspec import Meta, field

from postbox.app import App
from postbox.config.alerts import AlertSettings
from postbox.config.http import HttpSettings
from postbox.config.mail import MailSettings
from postbox.config.queues import (
    LimitSettings,
    QueueSettings,
    ScheduleSettings,
    SupervisorSettings,
    WorkerSettings,
)
from postbox.config.section import Secret, Section


class DatabaseSettings(Section):
    """PostgreSQL 15 or later."""

    url: Annotated[
        Secret,
        Meta(
            description="Empty: a private server in ./.postbox, "
            "from this machine's PostgreSQL programs."
        ),
    ] = ""
    listen_url: Annotated[
        Secret, Meta(description="A direct connection for LISTEN, when url is a pooler's.")
    ] = ""
    schema: Annotated[
        str, Meta(description="Another name keeps this installation apart from others there.")
    ] = "postbox"
    pool_size: Annotated[
        int,
        Meta(
            ge=1,
            description="Connections for handlers and HTTP. "
            "The engine opens a few more of its own.",
        ),
    ] = 10
    private: Annotated[
        bool, Meta(description="false: an empty url is an error, as it is in the container.")
    ] = True

    def __post_init__(self) -> None:
        for key, url in (("url", self.url), ("listen_url", self.listen_url)):
            if url and not re.match(r"postgres(ql)?(\+\w+)?://", url):
                raise ValueError(
                    f"database.{key} must look like postgresql://user:password@host:5432/database"
                )


class LogSettings(Section):
    """The log, which goes to standard error."""

    level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The least that is logged.")
    ] = "info"
    format: Annotated[
        Literal["auto", "json", "text"],
        Meta(description="auto: text on a terminal, otherwise one JSON object a line."),
    ] = "auto"


class Settings(Section):
    """Postbox's own tables. Loaded settings also have those of their apps."""

    installed: ClassVar[tuple[App, ...]] = ()
    """The apps that are on."""

    apps: Annotated[
        tuple[str, ...],
        Meta(description="Modules that define an `app`, found from the working folder."),
    ] = ()
    jobs: Annotated[
        tuple[str, ...],
        Meta(
            description="Modules with your jobs, found from the working folder. "
            "One may define lifespan()."
        ),
    ] = ()
    database: DatabaseSettings = field(default_factory=DatabaseSettings)
    worker: WorkerSettings = field(default_factory=WorkerSettings)
    http: HttpSettings = field(default_factory=HttpSettings)
    log: LogSettings = field(default_factory=LogSettings)
    queues: dict[str, QueueSettings] = {}
    supervisors: dict[str, SupervisorSettings] = {}
    limits: dict[str, LimitSettings] = {}
    schedules: dict[str, ScheduleSettings] = {}
    alerts: AlertSettings = field(default_factory=AlertSettings)
    mail: MailSettings = field(default_factory=MailSettings)

    if TYPE_CHECKING:

        def __getattr__(self, table: str) -> Any:
            """An app's table."""

    def __post_init__(self) -> None:
        if self.alerts.mail_to and not self.mail.host:
            raise ValueError("alerts.mail_to needs mail.host.")
        owners: dict[str, str] = {}
        for name, supervisor in self.supervisors.items():
            for queue in supervisor.queues:
                if owners.setdefault(queue, name) != name:
                    raise ValueError(
                        f"Queue {queue} is in both "
                        f"supervisors.{owners[queue]} and supervisors.{name}."
                    )
                if queue in self.queues and self.queues[queue].concurrency:
                    raise ValueError(
                        f"queues.{queue}.concurrency would have no effect: "
                        f"supervisors.{name} sets it."
                    )
