"""Chains and batches."""

from postbox.http.api.job_actions import Changed
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import FOLLOWERS, Call, Id, Problem, Routes
from postbox.queues.admin.flows import FlowInfo, FlowState, FlowTree

routes = Routes()


class FlowQuery(PageQuery):
    state: FlowState | None = None


@routes.get("/api/flows", scope=FOLLOWERS)
async def list_flows(call: Call, query: FlowQuery) -> Page[FlowInfo]:
    """Outermost chains and batches, newest first."""
    flows = await call.box.flows.find(
        state=query.state, limit=query.limit + 1, before=query.after(Id)
    )
    return page(flows, query, key=lambda flow: flow.id)


@routes.get("/api/flows/{id}", scope=FOLLOWERS)
async def get_flow(call: Call, id: Id) -> FlowInfo:
    """How far a chain or batch has come."""
    return await call.box.flows.get(id)


@routes.get("/api/flows/{id}/tree", scope=FOLLOWERS)
async def get_flow_tree(call: Call, id: Id) -> FlowTree:
    """A flow, up to 100 that are nested in it, and the first 24 jobs of each."""
    return await call.box.flows.tree(id)


@routes.post("/api/flows/{id}/retry", scope="admin")
async def retry_flow(call: Call, id: Id) -> Changed:
    """Retry its failed members at every depth, which revives what they cancelled."""
    return Changed.by(await call.box.flows.retry(id))


@routes.post("/api/flows/{id}/cancel", scope="admin", errors=(409,))
async def cancel_flow(call: Call, id: Id) -> FlowInfo:
    """Cancel every member at every depth, running ones too."""
    if not await call.box.flows.cancel(id):
        raise Problem(409, f"Flow {id} has ended already.")
    return await call.box.flows.get(id)
