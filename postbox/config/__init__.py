"""Typed settings, from config.toml and the environment.

Names are imported on first use, since `postbox --help` reads the file and needs no types for that.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from postbox.config.errors import ConfigError as ConfigError

if TYPE_CHECKING:
    from postbox.config.loading import build_settings as build_settings
    from postbox.config.loading import load_settings as load_settings
    from postbox.config.settings import Settings as Settings
else:

    def __getattr__(name):
        if name not in ("Settings", "build_settings", "load_settings"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("postbox.config.loading"), name)
