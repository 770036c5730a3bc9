"""The figures behind the overview and the charts."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct

from postbox.http.call import CALL
from postbox.http.endpoint import json_response
from postbox.http.paging import Page, PageQuery, page_of
from postbox.http.routing import Call, Routes
from postbox.monitoring.attention import Overview, Survey, survey
from postbox.queues.admin import metrics
from postbox.queues.admin.metrics import HostRuns, JobRuns, Series, Span, Subject

routes = Routes()
SHARE_OF_TIME = 0.02  # the most that surveys take
OLDEST = 10  # seconds after which a survey is taken again all the same


class SharedSurvey:
    """Lets the dashboards that ask within a few seconds share one survey."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._latest: Survey | None = None
        self._taken_at = 0.0
        self._stale_at = 0.0
        self.changed_at = 0.0

    async def get(self, take: Callable[[], Awaitable[Survey]]) -> Survey:
        async with self._lock:
            now = monotonic()
            if self._latest is None or now >= self._stale_at or self.changed_at >= self._taken_at:
                self._latest = await take()
                self._taken_at = now
                self._stale_at = now + min((monotonic() - now) / SHARE_OF_TIME, OLDEST)
            return self._latest


SURVEY = web.AppKey("survey", SharedSurvey)


class SeriesQuery(Struct, kw_only=True):
    span: Span = "1h"
    queue: str | None = None
    name: str | None = None
    host: str | None = None


class SumsQuery(PageQuery, kw_only=True):
    span: Span = "1h"
    queue: str | None = None
    name: str | None = None
    host: str | None = None


@routes.setup
def add_survey(app: web.Application) -> None:
    app[SURVEY] = SharedSurvey()


@routes.middleware
async def note_changes(request: web.Request, handler: Handler) -> web.StreamResponse:
    """An operator sees the effect of an action at once."""
    response = await handler(request)
    if (call := request.get(CALL)) and call.route and call.route.is_audited:
        request.app[SURVEY].changed_at = monotonic()
    return response


@routes.get("/api/overview", scope="read")
async def get_overview(call: Call) -> Overview | web.Response:
    """Queues, workers, limits, recent runs and what needs attention, up to 10 seconds old."""
    state = await call.request.app[SURVEY].get(lambda: survey(call.box, call.settings))
    fields = {name: getattr(state, name) for name in Overview.__struct_fields__}
    for report in state.reports:
        fields = {**report.overview, **fields}
    return json_response(fields)


@routes.get("/api/metrics", scope="read")
async def get_series(call: Call, query: SeriesQuery) -> Series:
    """Runs, failures, run time and wait over time: in all, or for one queue, job name or host."""
    return await metrics.series(call.db, query.span, _subject(query))


@routes.get("/api/metrics/jobs", scope="read")
async def list_job_metrics(call: Call, query: SumsQuery) -> Page[JobRuns]:
    """The same in sum, for each queue and job name, the busiest first."""
    return page_of(await metrics.by_job(call.db, query.span, _subject(query)), query)


@routes.get("/api/metrics/hosts", scope="read")
async def list_host_metrics(call: Call, query: SumsQuery) -> Page[HostRuns]:
    """The same in sum, for each host, the busiest first."""
    return page_of(await metrics.by_host(call.db, query.span, _subject(query)), query)


def _subject(query: SeriesQuery | SumsQuery) -> Subject:
    return Subject(query.queue, query.name, query.host)
