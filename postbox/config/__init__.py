"""Typed settings, from config.toml and the environment."""

from postbox.config.errors import ConfigError
from postbox.config.loading import build_settings, load_settings
from postbox.config.settings import Settings

__all__ = ["ConfigError", "Settings", "build_settings", "load_settings"]
