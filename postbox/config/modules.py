"""Imports the modules that settings and apps name. A failure is told in one line."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from postbox.config.errors import ConfigError

T = TypeVar("T")
PACKAGE = Path(__file__).parents[1]


def import_named(name: str, kind: str) -> ModuleType:
    """The module `name`, which may be in the working folder. `kind` says what it holds."""
    if name.endswith(".py") or "/" in name:
        module = name.removesuffix(".py").replace("/", ".").strip(".")
        raise ConfigError(f"{kind}s names modules, not files: write {module!r}.")
    folder = os.fspath(Path.cwd())
    if not name.startswith("postbox.") and folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return import_module(name)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}{_place_of(error)}"
        raise ConfigError(f"Cannot import the {kind} module {name}: {cause}") from error


def import_all(name: str, kind: str) -> Iterator[ModuleType]:
    """The module, and if it is a package every module below it."""
    import pkgutil  # slow, and `postbox --help` never comes here

    module = import_named(name, kind)
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", ())):
        if not found.name.startswith(("__", "test_", "conftest")):
            yield from import_all(f"{name}.{found.name}", kind)


def resolve(part: T | str, kind: str) -> T:
    """The part itself, or the one that "module:name" stands for."""
    if not isinstance(part, str):
        return part
    module_name, _, name = part.partition(":")
    module = import_named(module_name, kind)
    if not hasattr(module, name):
        raise ConfigError(f'There is no {kind} "{part}". Write it as "module:name".')
    found: T = getattr(module, name)
    return found


def _place_of(error: BaseException) -> str:
    """The last line of the user's own code that the error passed."""
    place = ""
    step = error.__traceback__
    while step:
        file = step.tb_frame.f_code.co_filename
        if "importlib" not in file and not Path(file).is_relative_to(PACKAGE):
            place = f" ({file}, line {step.tb_lineno})"
        step = step.tb_next
    return place
