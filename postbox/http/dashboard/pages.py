"""Serves the frame of each page, and the assets."""

from functools import cache
from html import escape
from pathlib import Path
from string import Template
from typing import NamedTuple

from aiohttp import web

from postbox.http.routing import Call, Problem, Routes

routes = Routes(creators=False)
FOLDER = Path(__file__).parent
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# With trusted types and no policy, the browser itself refuses to parse any string as markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)


class Section(NamedTuple):
    """`path` is drawn by assets/pages/`module`.js, and `path`/7 by the module named in `detail`."""

    path: str
    title: str
    module: str
    detail: str | None = None


ENGINE = [
    Section("/", "Overview", "overview"),
    Section("/queues", "Queues", "queues"),
    Section("/jobs", "Jobs", "jobs", "job"),
    Section("/failures", "Failures", "failures"),
    Section("/monitoring", "Tags and silences", "monitoring"),
    Section("/flows", "Batches and chains", "flows", "flow"),
    Section("/schedules", "Schedules", "schedules"),
    Section("/limits", "Limits and budgets", "limits"),
    Section("/charts", "Metrics", "metrics"),
]
CREATORS = [
    Section("/profiles", "Profiles", "profiles", "profile"),
    Section("/leaderboards", "Leaderboards", "leaderboards"),
    Section("/trending", "Trending", "trending"),
    Section("/links", "Links", "links"),
    Section("/imports", "Imports", "imports", "import"),
    Section("/watchers", "Watchers", "watchers", "watcher"),
    Section("/owners", "Owners", "owners", "owner"),
    Section("/collectors", "Collectors", "collectors"),
    Section("/subscriptions", "WebSub", "subscriptions"),
]
AUDIT = Section("/audit", "Audit trail", "audit")


@routes.get("/assets/{name:.+}", scope=None, page=True)
async def get_asset(call: Call, name: str) -> web.FileResponse:
    if (path := _assets().get(name)) is None:
        raise Problem(404, "There is no such asset.")
    return web.FileResponse(
        path, headers={"Content-Type": MEDIA_TYPES[path.suffix], "Cache-Control": "no-cache"}
    )


def serve_sections(table: Routes, sections: list[Section]) -> None:
    for section in sections:
        _serve(table, section.path, section, section.module)
        if section.detail:
            _serve(table, section.path + "/{id:[0-9]+}", section, section.detail)


def _serve(table: Routes, path: str, section: Section, module: str) -> None:
    @table.get(path, scope="read", page=True)
    async def show_page(call: Call) -> web.Response:
        values = {
            "prefix": call.link(""),
            "title": section.title,
            "module": module,
            "id": call.request.match_info.get("id", ""),
            "csrf": call.csrf_token or "",
            "scope": call.token.scope,
            "who": call.token.name,
        }
        text = _frame().substitute(
            {name: escape(value) for name, value in values.items()}, menu=_menu(call, section)
        )
        return web.Response(
            text=text, content_type="text/html", headers={"Content-Security-Policy": POLICY}
        )


def _menu(call: Call, current: Section) -> str:
    def entry(section: Section) -> str:
        mark = ' aria-current="page"' if section is current else ""
        return f'<a href="{escape(call.link(section.path))}"{mark}>{section.title}</a>'

    entries = [
        entry(section) for section in ([*ENGINE, AUDIT] if call.token.scope == "admin" else ENGINE)
    ]
    if call.settings.creators.enabled:
        entries += ["<p>Creators</p>", *map(entry, CREATORS)]
    return "\n".join(entries)


@cache
def _frame() -> Template:
    return Template((FOLDER / "frame.html").read_text(encoding="utf-8"))


@cache
def _assets() -> dict[str, Path]:
    root = FOLDER / "assets"
    topics = FOLDER.parents[1].glob("handlers/*/pages/*.js")
    return {f"pages/{path.name}": path for path in topics} | {
        path.relative_to(root).as_posix(): path
        for path in root.rglob("*")
        if path.suffix in MEDIA_TYPES
    }


serve_sections(routes, [*ENGINE, AUDIT])
