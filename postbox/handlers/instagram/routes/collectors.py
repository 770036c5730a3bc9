"""An operator's view of the collectors and of today's Instagram scrapes."""

from postbox.handlers.instagram.store import fleet
from postbox.handlers.instagram.store.scrapes import Coverage, coverage
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()


@routes.get("/api/collectors", scope="read")
async def list_collectors(call: Call, query: PageQuery) -> Page[fleet.Collector]:
    """List collectors, with their last contact, successes and failures."""
    collectors = await fleet.list_collectors(
        call.db, after=query.after(int) or 0, limit=query.limit + 1
    )
    return page(collectors, query, key=lambda collector: collector.id)


@routes.post("/api/collectors/{id}/resume", scope="admin", errors=(404,))
async def resume_collector(call: Call, id: Id) -> None:
    """End a collector's rest, as after signing in to Instagram again."""
    if not await fleet.end_rest(call.db, id):
        raise Problem(404, f"No collector {id} has made contact.")


@routes.get("/api/instagram/coverage", scope="read")
async def show_coverage(call: Call) -> Coverage:
    """Count the active Instagram profiles that have had today's scrape, and those that have not."""
    return await coverage(call.db)
