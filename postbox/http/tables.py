"""Gathers the route tables of Postbox and of its apps, and refuses those that clash."""

import re
from collections.abc import Iterable, Iterator, Sequence

from postbox.access.tokens import SCOPES
from postbox.app import App
from postbox.config.errors import ConfigError, Owners
from postbox.config.modules import import_all
from postbox.http.dashboard.pages import dashboard_routes
from postbox.http.routing import Route, Routes
from postbox.spelling import suggestion


def find_routes(apps: Sequence[App]) -> list[Routes]:
    tables: dict[Routes, object] = dict.fromkeys(_tables_in(["postbox.http"]), "Postbox")
    for app in apps:
        for routes in _tables_in(app.routes):
            tables.setdefault(routes, app)
    for owner_app, routes in dashboard_routes(apps):
        tables[routes] = owner_app or "Postbox"

    scopes = _scopes(apps)
    owners = Owners("route")
    for routes, owner in tables.items():
        for route in routes.table:
            path = re.sub(r"{\w+}", "{…}", route.plain_path)
            owners.add(f"{route.method} {path}", owner)
            _refuse_unknown_scopes(route, owner, scopes)
    return list(tables)


def _tables_in(parts: Iterable[Routes | str]) -> Iterator[Routes]:
    for part in parts:
        if isinstance(part, Routes):
            yield part
            continue
        found = [vars(module).get("routes") for module in import_all(part, "route")]
        tables = [routes for routes in found if isinstance(routes, Routes)]
        if not tables:
            raise ConfigError(f"The route module {part} does not define routes = Routes().")
        yield from tables


def _scopes(apps: Sequence[App]) -> list[str]:
    owners = Owners("token scope")
    for scope in SCOPES:
        owners.add(scope, "Postbox")
    for app in apps:
        for scope in app.scopes:
            owners.add(scope, app)
    return [*SCOPES, *(scope for app in apps for scope in app.scopes)]


def _refuse_unknown_scopes(route: Route, owner: object, known: list[str]) -> None:
    for scope in route.scopes:
        if scope not in known:
            raise ConfigError(
                f"The route {route.method} {route.plain_path} of {owner} names the scope {scope}, "
                f"which no app has.{suggestion(scope, known)}"
            )
