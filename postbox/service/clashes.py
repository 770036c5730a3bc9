"""Checks that the apps fit together. It needs no database."""

import msgspec

from postbox.config import Settings
from postbox.queues.definition.registry import Registry
from postbox.service.inventory import take_inventory


def refuse_clashes(settings: Settings) -> None:
    """Raise if the apps' jobs, queues, limits, schedules, routes, pages or scopes clash.

    Clashes of names and settings have already stopped the settings from loading.
    """
    if not settings.apps:  # the built-in ones are tested together
        return
    from postbox.http.tables import find_routes  # slow to import

    without_job_modules = msgspec.structs.replace(settings, jobs=())
    Registry(take_inventory(without_job_modules).jobs)
    find_routes(settings.installed)
