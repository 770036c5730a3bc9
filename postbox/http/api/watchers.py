"""Owners, workspaces and watchers. Removing one never removes a profile or its history."""

from typing import Annotated

import msgspec

from postbox.creators import owners, watchers
from postbox.creators.owners import DEFAULT_OWNER, DEFAULT_WORKSPACE, Name, Owner, OwnerFields, RecordId, Workspace
from postbox.creators.watchers import Watcher
from postbox.http.api.records import as_problems
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Routes

routes = Routes()


class WorkspaceQuery(PageQuery):
    owner_id: RecordId | None = None


class WatcherQuery(PageQuery):
    workspace_id: RecordId | None = None


class NewWorkspace(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    owner_id: RecordId = DEFAULT_OWNER


class NewWatcher(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    workspace_id: RecordId = DEFAULT_WORKSPACE
    profile_ids: Annotated[list[RecordId], msgspec.Meta(max_length=10_000)] = []


@routes.get("/api/owners", scope="read")
async def list_owners(call: Call, query: PageQuery) -> Page[Owner]:
    """Owners."""
    return page(await owners.list_owners(call.db, query.after(int), query.limit + 1), query, lambda owner: owner.id)


@routes.post("/api/owners", scope="admin", status=201)
async def create_owner(call: Call, body: OwnerFields) -> Owner:
    """Add an owner."""
    return await owners.create_owner(call.db, body)


@routes.put("/api/owners/{id}", scope="admin", errors=(404,))
async def replace_owner(call: Call, id: Id, body: OwnerFields) -> Owner:
    """Replace an owner's details."""
    with as_problems():
        return await owners.replace_owner(call.db, id, body)


@routes.delete("/api/owners/{id}", scope="admin", errors=(404, 409))
async def remove_owner(call: Call, id: Id) -> None:
    """Remove an owner, with their workspaces and watchers."""
    with as_problems():
        await owners.remove_owner(call.db, id)


@routes.get("/api/workspaces", scope="read")
async def list_workspaces(call: Call, query: WorkspaceQuery) -> Page[Workspace]:
    """Workspaces."""
    found = await owners.list_workspaces(call.db, query.owner_id, query.after(int), query.limit + 1)
    return page(found, query, lambda workspace: workspace.id)


@routes.post("/api/workspaces", scope="admin", status=201, errors=(404,))
async def create_workspace(call: Call, body: NewWorkspace) -> Workspace:
    """Add a workspace."""
    with as_problems():
        return await owners.create_workspace(call.db, body.owner_id, body.name)


@routes.delete("/api/workspaces/{id}", scope="admin", errors=(404, 409))
async def remove_workspace(call: Call, id: Id) -> None:
    """Remove a workspace, with its watchers."""
    with as_problems():
        await owners.remove_workspace(call.db, id)


@routes.get("/api/watchers", scope="read")
async def list_watchers(call: Call, query: WatcherQuery) -> Page[Watcher]:
    """Watchers, with the profiles that they link."""
    found = await watchers.list_watchers(call.db, query.workspace_id, query.after(int), query.limit + 1)
    return page(found, query, lambda watcher: watcher.id)


@routes.post("/api/watchers", scope="admin", status=201, errors=(404,))
async def create_watcher(call: Call, body: NewWatcher) -> Watcher:
    """Add a watcher."""
    with as_problems():
        return await watchers.create_watcher(call.db, body.workspace_id, body.name, body.profile_ids)


@routes.delete("/api/watchers/{id}", scope="admin", errors=(404,))
async def remove_watcher(call: Call, id: Id) -> None:
    """Remove a watcher."""
    with as_problems():
        await watchers.remove_watcher(call.db, id)


@routes.put("/api/watchers/{id}/profiles/{profile_id}", scope="admin", errors=(404,))
async def link_profile(call: Call, id: Id, profile_id: Id) -> None:
    """Link a stored profile to a watcher."""
    with as_problems():
        await watchers.require_profiles(call.db, [profile_id])
        await watchers.watch(call.db, [profile_id], await watchers.destination(call.db, None, id), id)


@routes.delete("/api/watchers/{id}/profiles/{profile_id}", scope="admin", errors=(404,))
async def unlink_profile(call: Call, id: Id, profile_id: Id) -> None:
    """Take a profile off a watcher."""
    with as_problems():
        await watchers.unwatch(call.db, id, profile_id)
