"""Contact links and related profiles."""

from typing import Annotated

import asyncpg
from msgspec import Meta, Struct

from postbox.handlers.discovery.jobs.links import ImportContactLinkProfile
from postbox.handlers.discovery.jobs.related import searches_for
from postbox.handlers.discovery.store import links, relations
from postbox.handlers.matomo.jobs import track_event
from postbox.handlers.owners.store.owners import DEFAULT_WORKSPACE
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.store import profiles
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()

CLICK_PRIORITY = 10


class LinkQuery(PageQuery):
    profile_id: Id | None = None
    state: links.LinkState | None = None


class Approval(Struct):
    workspace_id: Annotated[Id, Meta(description="The workspace that gets the watcher.")] = (
        DEFAULT_WORKSPACE
    )


class Search(Struct):
    job_ids: list[int]


@routes.get("/api/links", scope="read")
async def list_links(call: Call, query: LinkQuery) -> Page[links.StoredLink]:
    """List the contact links found in bios and descriptions."""
    found = await links.list_links(
        call.db,
        profile_id=query.profile_id,
        state=query.state,
        after=query.after(int) or 0,
        limit=query.limit + 1,
    )
    return page(found, query, key=lambda link: link.id)


@routes.post("/api/links/{id}/approve", scope="admin", errors=(404,))
async def approve_link(call: Call, id: Id, body: Approval) -> links.StoredLink:
    """Approve a link. If it names a profile, that is imported and gets a watcher."""
    try:
        async with call.box.db.acquire() as connection, connection.transaction():
            link = _found(
                id, await links.review_link(connection, id, "approved", body.workspace_id)
            )
            if link.target:
                await call.box.dispatch(ImportContactLinkProfile(link_id=id), connection=connection)
    except asyncpg.ForeignKeyViolationError as error:
        raise Problem(422, f"`workspace_id`: there is no workspace {body.workspace_id}.") from error
    await track_event(call.box, call.settings, "link", "approved")
    return link


@routes.post("/api/links/{id}/reject", scope="admin", errors=(404,))
async def reject_link(call: Call, id: Id) -> links.StoredLink:
    """Reject a link: it is not followed, and no longer counts toward a relation."""
    link = _found(id, await links.review_link(call.db, id, "rejected"))
    await relations.rescore(call.db, call.settings.discovery, link.profile_id)
    return link


@routes.get("/api/profiles/{id}/related", scope="read", errors=(404,))
async def list_related(call: Call, id: Id, query: PageQuery) -> Page[relations.Relation]:
    """List a profile's relations with their reasons, best first."""
    await _platform(call, id)
    found = await relations.list_relations(
        call.db, id, after=query.after(tuple[float, int]), limit=query.limit + 1
    )
    return page(found, query, key=lambda relation: (relation.score, relation.id))


@routes.post("/api/profiles/{id}/related", scope="dispatch", status=202, errors=(404,))
async def search_related(call: Call, id: Id) -> Search:
    """Look for a profile's relations now, ahead of routine searches."""
    searches = searches_for(id, await _platform(call, id), clicked=True)
    job_ids = await call.box.dispatch_many(searches, priority=CLICK_PRIORITY)
    await track_event(call.box, call.settings, "related", "searched")
    return Search(job_ids)


def _found(link_id: int, link: links.StoredLink | None) -> links.StoredLink:
    if link is None:
        raise Problem(404, f"No link {link_id}.")
    return link


async def _platform(call: Call, profile_id: int) -> PlatformName:
    if identity := await profiles.identity_of(call.db, profile_id):
        return identity.platform
    raise Problem(404, f"No profile {profile_id}.")
