"""Owners, workspaces and watchers. Removing one never removes a profile or its history."""

from datetime import datetime
from typing import Annotated

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from postbox.handlers.mail.store import unsubscribed_at
from postbox.handlers.owners.store import owners, watchers
from postbox.handlers.owners.store.owners import (
    DEFAULT_OWNER,
    DEFAULT_WORKSPACE,
    Name,
    Owner,
    OwnerFields,
    Removable,
    Workspace,
)
from postbox.handlers.owners.store.watchers import Watcher
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()


class OwnerDetails(Owner, kw_only=True):
    unsubscribed_at: datetime | None


class WorkspaceQuery(PageQuery):
    owner_id: Id | None = None


class WatcherQuery(PageQuery):
    workspace_id: Id | None = None
    profile_id: Id | None = None
    q: Annotated[str | None, msgspec.Meta(description="Text in the name.")] = None


class NewWorkspace(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    owner_id: Id = DEFAULT_OWNER


class NewWatcher(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    workspace_id: Id = DEFAULT_WORKSPACE
    profile_ids: Annotated[list[Id], msgspec.Meta(max_length=10_000)] = []


@routes.get("/api/owners", scope="read")
async def list_owners(call: Call, query: PageQuery) -> Page[Owner]:
    """Owners."""
    return page(
        await owners.list_owners(call.db, query.after(int), query.limit + 1),
        query,
        lambda owner: owner.id,
    )


@routes.post("/api/owners", scope="admin", status=201)
async def create_owner(call: Call, body: OwnerFields) -> Owner:
    """Add an owner."""
    return await owners.create_owner(call.db, body)


@routes.get("/api/owners/{id}", scope="read")
async def get_owner(call: Call, id: Id) -> OwnerDetails:
    """One owner, and whether they have unsubscribed from mail."""
    owner = await owners.get_owner(call.db, id)
    return OwnerDetails(
        **msgspec.structs.asdict(owner), unsubscribed_at=await unsubscribed_at(call.db, id)
    )


@routes.put("/api/owners/{id}", scope="admin")
async def replace_owner(call: Call, id: Id, body: OwnerFields) -> Owner:
    """Replace an owner's details."""
    return await owners.replace_owner(call.db, id, body)


@routes.get("/api/workspaces", scope="read")
async def list_workspaces(call: Call, query: WorkspaceQuery) -> Page[Workspace]:
    """Workspaces."""
    found = await owners.list_workspaces(call.db, query.owner_id, query.after(int), query.limit + 1)
    return page(found, query, lambda workspace: workspace.id)


@routes.post("/api/workspaces", scope="admin", status=201, errors=(404,))
async def create_workspace(call: Call, body: NewWorkspace) -> Workspace:
    """Add a workspace."""
    return await owners.create_workspace(call.db, body.owner_id, body.name)


@routes.get("/api/watchers", scope="read")
async def list_watchers(call: Call, query: WatcherQuery) -> Page[Watcher]:
    """Watchers, with the profiles that they link."""
    found = await watchers.list_watchers(
        call.db,
        query.workspace_id,
        query.after(int),
        query.limit + 1,
        profile_id=query.profile_id,
        text=query.q,
    )
    return page(found, query, lambda watcher: watcher.id)


@routes.get("/api/watchers/{id}", scope="read")
async def get_watcher(call: Call, id: Id) -> Watcher:
    """One watcher."""
    return await watchers.get_watcher(call.db, id)


@routes.post("/api/watchers", scope="admin", status=201, errors=(404,))
async def create_watcher(call: Call, body: NewWatcher) -> Watcher:
    """Add a watcher."""
    return await watchers.create_watcher(call.db, body.workspace_id, body.name, body.profile_ids)


@routes.put("/api/watchers/{id}/profiles/{profile_id}", scope="admin")
async def link_profile(call: Call, id: Id, profile_id: Id) -> None:
    """Link a stored profile to a watcher."""
    await watchers.link(call.db, id, [profile_id])


@routes.delete("/api/watchers/{id}/profiles/{profile_id}", scope="admin")
async def unlink_profile(call: Call, id: Id, profile_id: Id) -> None:
    """Take a profile off a watcher."""
    await watchers.unwatch(call.db, id, profile_id)


def _serve_removal(kind: Removable, summary: str, errors: tuple[int, ...] = ()) -> None:
    async def remove(call: Call, id: Id) -> None:
        await owners.remove(call.db, kind, id)

    remove.__name__ = f"remove_{kind}"
    remove.__doc__ = summary
    routes.delete(f"/api/{kind}s/{{id}}", scope="admin", errors=errors)(remove)


_serve_removal(
    "owner",
    "Remove an owner, with their workspaces, watchers, import reports and totals.",
    errors=(409,),
)
_serve_removal(
    "workspace", "Remove a workspace, with its watchers and import reports.", errors=(409,)
)
_serve_removal("watcher", "Remove a watcher.")


@routes.middleware
async def answer_refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    """For the routes of every topic."""
    try:
        return await handler(request)
    except owners.NoSuchRecord as error:
        raise Problem(404, str(error)) from None
    except owners.Protected as error:
        raise Problem(409, str(error)) from None
