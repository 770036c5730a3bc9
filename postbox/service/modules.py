"""Nothing is registered by hand: jobs and routes are found by importing a package's modules."""

import importlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType


def import_all(name: str) -> Iterator[ModuleType]:
    """The module, and if it is a package every module below it."""
    module = importlib.import_module(name)
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", ())):
        if not found.name.startswith(("__", "test_", "conftest")):
            yield from import_all(f"{name}.{found.name}")


def import_built_in(part: str) -> Iterator[ModuleType]:
    """That part of each topic in handlers/, such as its jobs."""
    for path in sorted(Path(__file__).parents[1].glob(f"handlers/*/{part}*")):
        yield from import_all(f"postbox.handlers.{path.parent.name}.{part}")
