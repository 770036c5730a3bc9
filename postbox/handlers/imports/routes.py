"""Starting imports, and following them."""

from functools import partial
from typing import Annotated

import anyio.to_thread
import msgspec
from aiohttp import web

from postbox.handlers.imports.files.reading import MAX_BYTES, ImportList, read_file, read_urls
from postbox.handlers.imports.files.rows import ImportRefused
from postbox.handlers.imports.jobs import start_import
from postbox.handlers.imports.store import reports
from postbox.handlers.imports.store.reports import ImportItem, ImportRun, ItemState
from postbox.handlers.owners.store.owners import RecordId
from postbox.handlers.platforms import PlatformName
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import FOLLOWERS, Call, Id, Problem, Routes

routes = Routes()


class ImportOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    platform: Annotated[PlatformName | None, msgspec.Meta(description="Whose a bare @name is.")] = (
        None
    )
    workspace_id: RecordId | None = None
    watcher_id: Annotated[
        RecordId | None, msgspec.Meta(description="Without one, each profile gets its own.")
    ] = None


class UrlImport(ImportOptions, kw_only=True):
    urls: list[str]


class FileImport(ImportOptions, kw_only=True):
    file: Annotated[str, msgspec.Meta(extra_json_schema={"format": "binary"})]


class StartedImport(msgspec.Struct):
    id: int


class ItemQuery(PageQuery):
    state: ItemState | None = None


@routes.post(
    "/api/imports",
    scope="dispatch",
    status=202,
    max_body=MAX_BYTES + 2**16,
    errors=(404, 422),
    accepts={"application/json": UrlImport, "multipart/form-data": FileImport},
)
async def create_import(call: Call) -> StartedImport:
    """Import channels and profiles from URLs, or from a plain list, CSV or Excel file."""
    try:
        read = _read_upload if call.request.content_type == "multipart/form-data" else _read_json
        found, source, options = await read(call)
        run_id = await start_import(
            call.box, call.settings, found, source, options.workspace_id, options.watcher_id
        )
    except ImportRefused as error:
        raise Problem(422, f"Nothing was imported: {error}.") from None
    call.audit_detail["import"] = run_id
    return StartedImport(run_id)


@routes.get("/api/imports", scope=FOLLOWERS)
async def list_imports(call: Call, query: PageQuery) -> Page[ImportRun]:
    """Imports, newest first."""
    return page(
        await reports.list_runs(call.db, query.after(int), query.limit + 1),
        query,
        lambda run: run.id,
    )


@routes.get("/api/imports/{id}", scope=FOLLOWERS, errors=(404,))
async def get_import(call: Call, id: Id) -> ImportRun:
    """How far an import has come."""
    return await reports.get_run(call.db, id)


@routes.get("/api/imports/{id}/items", scope=FOLLOWERS, errors=(404,))
async def list_import_items(call: Call, id: Id, query: ItemQuery) -> Page[ImportItem]:
    """What became of each row."""
    items = await reports.list_items(call.db, id, query.state, query.after(int), query.limit + 1)
    return page(items, query, lambda item: item.id)


async def _read_json(call: Call) -> tuple[ImportList, str, ImportOptions]:
    body = await call.parse(UrlImport)
    return (
        await anyio.to_thread.run_sync(partial(read_urls, body.urls, body.platform)),
        "pasted URLs",
        body,
    )


async def _read_upload(call: Call) -> tuple[ImportList, str, ImportOptions]:
    form = await call.form()
    try:
        given = {name: form[name] for name in ImportOptions.__struct_fields__ if form.get(name)}
        options = msgspec.convert(given, ImportOptions, strict=False)
    except msgspec.ValidationError as error:
        raise Problem(422, str(error)) from None
    upload = form.get("file")
    if upload is None:
        raise Problem(422, "The form needs a field named file.")

    def read() -> ImportList:
        if isinstance(upload, web.FileField):
            return read_file(upload.file.read(), options.platform)
        return read_file(
            upload.encode() if isinstance(upload, str) else bytes(upload), options.platform
        )

    return await anyio.to_thread.run_sync(read), getattr(upload, "filename", "a file"), options
