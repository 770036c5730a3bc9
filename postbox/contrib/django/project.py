"""Postbox's settings in a Django project: config.toml if there is one, under what Django knows."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import django
from django.apps import apps
from django.utils.module_loading import module_has_submodule

from postbox.contrib.django.database import database_url, default_url
from postbox.queues.blocking import BlockingPostbox, ConnectOptions

if TYPE_CHECKING:
    from postbox.config import Settings

APP = "postbox.contrib.django"


def connect(**options: Unpack[ConnectOptions]) -> BlockingPostbox:
    """A client with connections of its own, for results and all else. Use it in a `with`."""
    return BlockingPostbox(database_url(), **options)


def variables(file: Path | None = None) -> dict[str, str]:
    """The environment variables that give a command the project's database and jobs."""
    from postbox.config import load_settings
    from postbox.config.apps import BUILT_IN
    from postbox.config.sources import read_values

    found = {"POSTBOX_DATABASE__URL": default_url(), "POSTBOX_DATABASE__URL_FILE": ""}
    values = read_values(file, os.environ)
    for name in BUILT_IN:
        if "enabled" not in values.get(name, {}):
            found[f"POSTBOX_{name.upper()}__ENABLED"] = "false"
    own = load_settings(file, os.environ | found)
    found["POSTBOX_DATABASE__SCHEMA"] = own.database.schema  # `file` may not be config.toml
    jobs = [*own.jobs, *modules_named("jobs")]
    if task_backends():
        jobs.append(f"{APP}.tasks.discovery")  # last, to find the tasks of the others too
        found["POSTBOX_APPS"] = ",".join([*own.apps, f"{APP}.tasks.app"])
    return found | {"POSTBOX_JOBS": ",".join(jobs)}


def project_settings() -> Settings:
    from postbox.config import load_settings

    return load_settings(environ=os.environ | variables())


def modules_named(name: str) -> list[str]:
    """Each installed app's module or package of that name. None is imported yet."""
    return [
        f"{app.name}.{name}"
        for app in apps.get_app_configs()
        if app.name != APP and module_has_submodule(app.module, name)
    ]


def task_backends() -> list[Any]:
    """Those of django.tasks that are Postbox's."""
    if django.VERSION < (6,):
        return []
    from django.tasks import task_backends

    from postbox.contrib.django.tasks.backend import Backend

    return [backend for backend in task_backends.all() if isinstance(backend, Backend)]
