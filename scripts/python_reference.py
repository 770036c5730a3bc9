"""The reference of the Python API, read from the source so that no Python version changes it."""

import ast
import inspect
import pkgutil
import textwrap
from collections.abc import Iterator

import postbox

PARTS = {
    "box.jobs": "postbox.queues.admin.jobs:Jobs",
    "box.flows": "postbox.queues.admin.flows:Flows",
    "box.queues": "postbox.queues.admin.queues:Queues",
    "box.limits": "postbox.queues.admin.limits:Limits",
    "box.schedules": "postbox.queues.admin.schedules:Schedules",
    "box.remote": "postbox.queues.remote.leases:Remote",
    "**options of a dispatch": "postbox.queues.dispatch.plans:Options",
    "postbox.contrib.opentelemetry.instrument": "postbox.contrib.opentelemetry:instrument",
    "postbox.contrib.sentry.PostboxIntegration": "postbox.contrib.sentry:PostboxIntegration",
}
# Postbox makes these itself, and their fields are its own.
_MADE_BY_POSTBOX = {"Postbox", "Context", "BlockingContext"}
Function = ast.FunctionDef | ast.AsyncFunctionDef


def python_page() -> Iterator[str]:
    subjects = {name: getattr(postbox, name) for name in dir(postbox)}
    subjects |= {name: pkgutil.resolve_name(path) for name, path in PARTS.items()}
    for name, subject in subjects.items():
        yield f"## `{name}`"
        node = _parse(subject)
        if isinstance(node, Function):
            yield _entry(node)
            continue
        if description := _description(node):
            yield description
        if entries := _members(subject, is_made=name in _MADE_BY_POSTBOX or name in PARTS):
            yield "\n".join(entries)


def _members(cls: type, *, is_made: bool) -> list[str]:
    """Fields and methods, with those that it inherits from Postbox's own classes."""
    entries = {}
    for base in cls.__mro__:
        if not base.__module__.startswith("postbox."):
            continue
        own = {}
        for node in _parse(base).body:
            if isinstance(node, Function):
                if not node.name.startswith("_") or (node.name == "__init__" and not is_made):
                    own[node.name] = _entry(node)  # the last of its overloads
            elif isinstance(node, ast.AnnAssign) and cls.__name__ not in _MADE_BY_POSTBOX:
                field = ast.unparse(node)
                if not field.startswith("_"):
                    own[ast.unparse(node.target)] = f"- `{field}`"
        entries |= {name: entry for name, entry in own.items() if name not in entries}
    return list(entries.values())


def _entry(function: Function) -> str:
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    returns = ast.unparse(function.returns)
    if "property" in decorators:
        return f"- `{function.name}: {returns}` {_description(function)}".rstrip()
    parameters = ast.unparse(function.args).split(", ")
    if parameters[0] in ("self", "cls"):
        del parameters[0]
    call = f"{function.name}({', '.join(parameters)})"
    if "contextmanager" in decorators:
        keyword = "async with" if "asynccontextmanager" in decorators else "with"
        signature = f"{keyword} {call} as {ast.unparse(function.returns.slice)}"
    elif isinstance(function, ast.AsyncFunctionDef):
        signature = f"await {call} -> {returns}"
    else:
        signature = f"{call} -> {returns}"
    return f"- `{signature}` {_description(function)}".rstrip()


def _description(node: ast.ClassDef | Function) -> str:
    return " ".join((ast.get_docstring(node) or "").split())


def _parse(subject: object) -> ast.ClassDef | Function:
    return ast.parse(textwrap.dedent(inspect.getsource(subject))).body[0]
