"""Checks of the job modules against the settings."""

from collections.abc import Iterator

from postbox.config import ConfigError, Settings
from postbox.monitoring.doctor.findings import Finding
from postbox.queues.errors import DefinitionError
from postbox.service.clashes import refuse_clashes
from postbox.service.inventory import take_inventory
from postbox.spelling import suggestion


def check_job_modules(settings: Settings) -> Iterator[Finding]:
    try:
        inventory = take_inventory(settings)
        registry = inventory.registry()
        refuse_clashes(settings)
    except (ConfigError, DefinitionError) as error:
        yield Finding(
            "job modules",
            "error",
            str(error),
            "Mend it; for a job module, `postbox job:list --debug` shows the traceback.",
        )
        return
    yield Finding("job modules", "ok", f"{len(registry.specs)} jobs")
    used = {
        *inventory.default_limits,
        *(name for kind in registry.specs.values() for name in kind.limits),
    }
    for name in sorted(registry.configured_limits - used):
        remedy = (
            suggestion(name, used).strip()
            or "Remove it, unless a handler charges it with ctx.spend."
        )
        yield Finding("limits", "warning", f"no job names limits.{name}", remedy)
