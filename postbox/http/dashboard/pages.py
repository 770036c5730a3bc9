"""Serves the frame of each page, and the assets."""

from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from pathlib import Path
from string import Template

from aiohttp import web

from postbox.app import App, DashboardPage
from postbox.config.errors import ConfigError, Owners
from postbox.http.routing import Call, Problem, Routes

FOLDER = Path(__file__).parent
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self'",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
        # With trusted types and no policy, the browser refuses to parse any string as markup.
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    ]
)

ENGINE = [
    DashboardPage("/", "Overview", "overview"),
    DashboardPage("/queues", "Queues", "queues"),
    DashboardPage("/jobs", "Jobs", "jobs", "job"),
    DashboardPage("/failures", "Failures", "failures"),
    DashboardPage("/monitoring", "Tags and silences", "monitoring"),
    DashboardPage("/flows", "Batches and chains", "flows", "flow"),
    DashboardPage("/schedules", "Schedules", "schedules"),
    DashboardPage("/limits", "Limits and budgets", "limits"),
    DashboardPage("/charts", "Metrics", "metrics"),
]
AUDIT = DashboardPage("/audit", "Audit trail", "audit")


def dashboard_routes(apps: Sequence[App]) -> Iterator[tuple[App | None, Routes]]:
    """The routes of Postbox's own pages and of all assets, and then those of each app's pages."""
    assets = _find_assets(apps)
    own = _page_routes([*ENGINE, AUDIT], "pages", assets)

    @own.get("/assets/{name:.+}", scope=None, page=True)
    async def get_asset(call: Call, name: str) -> web.FileResponse:
        if name not in assets:
            raise Problem(404, "There is no such asset.")
        headers = {"Content-Type": MEDIA_TYPES[assets[name].suffix], "Cache-Control": "no-cache"}
        return web.FileResponse(assets[name], headers=headers)

    yield None, own
    for app in apps:
        yield app, _page_routes(app.pages, app.name, assets)


def _page_routes(pages: Sequence[DashboardPage], folder: str, assets: dict[str, Path]) -> Routes:
    routes = Routes()
    for page in pages:
        modules = {page.path: f"{folder}/{page.module}"}
        if page.detail:
            modules[page.path + "/{id:[0-9]+}"] = f"{folder}/{page.detail}"
        for path, module in modules.items():
            if f"{module}.js" not in assets:
                raise ConfigError(f"The page {page.path} needs the asset {module}.js.")
            _add_frame(routes, path, page, module)
    return routes


def _add_frame(routes: Routes, path: str, page: DashboardPage, module: str) -> None:
    @routes.get(path, scope="read", page=True)
    async def show_page(call: Call) -> web.Response:
        values = {
            "prefix": call.link(""),
            "title": page.title,
            "module": module,
            "id": call.request.match_info.get("id", ""),
            "csrf": call.csrf_token or "",
            "scope": call.token.scope,
            "who": call.token.name,
        }
        escaped = {name: escape(value) for name, value in values.items()}
        text = _frame().substitute(escaped, menu=_menu(call, page))
        headers = {"Content-Security-Policy": POLICY}
        return web.Response(text=text, content_type="text/html", headers=headers)


def _menu(call: Call, current: DashboardPage) -> str:
    def entry(page: DashboardPage) -> str:
        mark = ' aria-current="page"' if page is current else ""
        return f'<a href="{escape(call.link(page.path))}"{mark}>{escape(page.title)}</a>'

    entries = [entry(page) for page in ENGINE]
    if call.token.scope == "admin":
        entries.append(entry(AUDIT))
    for app in call.settings.installed:
        if app.pages:
            entries.append(f"<p>{app.name.replace('_', ' ').capitalize()}</p>")
            entries += map(entry, app.pages)
    return "\n".join(entries)


@cache
def _frame() -> Template:
    return Template((FOLDER / "frame.html").read_text(encoding="utf-8"))


def _find_assets(apps: Sequence[App]) -> dict[str, Path]:
    """Each file by its path under /assets/."""
    folders = [("", FOLDER / "assets")]
    folders += [(f"{app.name}/", Path(folder)) for app in apps for folder in app.assets]
    owners = Owners("asset")
    assets = {}
    for prefix, folder in folders:
        for file in folder.rglob("*"):
            if file.suffix in MEDIA_TYPES:
                name = prefix + file.relative_to(folder).as_posix()
                owners.add(name, folder)
                assets[name] = file
    return assets
