"""What a job's handler logged."""

from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import FOLLOWERS, Call, Id, Routes
from postbox.queues.running.job_logs import LogLine

routes = Routes()


@routes.get("/api/jobs/{id}/logs", scope=FOLLOWERS)
async def list_log_lines(call: Call, id: Id, query: PageQuery) -> Page[LogLine]:
    """The last 200 lines that each attempt wrote to `ctx.log`, newest first."""
    await call.box.jobs.get(id)
    lines = await call.box.logs.of_job(id, limit=query.limit + 1, before=query.after(int))
    return page(lines, query, lambda line: line.id)
