"""The registry of platforms. Each name is a folder of `handlers/` with a `platform.py`.

A platform's code is imported on first use: its jobs import the modules that ask for it, and a
command's `--help` needs the names alone.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

NAMES = ("youtube", "instagram")

if TYPE_CHECKING:
    from postbox.handlers.platforms.base import Platform

    PlatformName = str
else:
    PlatformName = Literal[NAMES]  # so that the API checks and documents it


@cache
def get(name: PlatformName) -> "Platform":
    platform: Platform = import_module(f"postbox.handlers.{name}.platform").platform
    return platform


@cache
def every() -> "tuple[Platform, ...]":
    return tuple(get(name) for name in NAMES)


def either_title() -> str:
    """The platforms' titles for a message, as in "A or B"."""
    return " or ".join(platform.title for platform in every())
