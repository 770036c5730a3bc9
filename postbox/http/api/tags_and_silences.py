"""Monitored tags and silenced jobs, which all operators share."""

from typing import Annotated

from msgspec import Meta, Struct

from postbox.http.paging import Page, PageQuery, page_of
from postbox.http.routing import Call, Routes
from postbox.queues.admin import marks
from postbox.queues.admin.marks import Mark, MarkKind, TagCounts

routes = Routes()


class Marked(Struct):
    """In the query, since a tag may be `..` or hold a slash."""

    value: Annotated[str, Meta(min_length=1, max_length=200, description="A tag, or a job's name.")]


@routes.get("/api/marks", scope="read")
async def list_marks(call: Call, query: PageQuery) -> Page[Mark]:
    """Monitored tags, and silenced tags and job names."""
    return page_of(await marks.list_marks(call.db), query)


@routes.put("/api/marks/{kind}", scope="admin", errors=(422,))
async def add_mark(call: Call, kind: MarkKind, query: Marked) -> None:
    """Monitor a tag, or silence a tag or a job's name."""
    await marks.add_mark(call.db, kind, query.value)


@routes.delete("/api/marks/{kind}", scope="admin")
async def remove_mark(call: Call, kind: MarkKind, query: Marked) -> None:
    """Stop monitoring or silencing it."""
    await marks.remove_mark(call.db, kind, query.value)


@routes.get("/api/monitored-tags", scope="read")
async def list_monitored_tags(call: Call, query: PageQuery) -> Page[TagCounts]:
    """Each monitored tag's unfinished, succeeded and failed jobs, counted up to 1,000."""
    monitored = page_of(await marks.list_marks(call.db, "monitored-tag"), query)
    return Page(
        await marks.count_tagged(call.box.db, [mark.value for mark in monitored.items]),
        monitored.next,
    )
