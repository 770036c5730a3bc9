"""Postbox as a Django app. docs/django.md is its guide."""

from typing import TYPE_CHECKING

from postbox.contrib.django.database import database_url
from postbox.contrib.django.project import connect
from postbox.contrib.django.transactions import (
    adispatch,
    adispatch_many,
    completing,
    dispatch,
    dispatch_many,
)

__all__ = [
    "adispatch",
    "adispatch_many",
    "completing",
    "connect",
    "database_url",
    "dispatch",
    "dispatch_many",
]

if TYPE_CHECKING:
    from postbox.contrib.django.tasks.backend import Backend as Backend
else:

    def __getattr__(name):
        if name != "Backend":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from postbox.contrib.django.tasks.backend import Backend  # needs Django 6

        return Backend
