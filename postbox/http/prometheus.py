"""/metrics."""

from aiohttp import web

from postbox.http.routing import Call, Routes
from postbox.monitoring.prometheus import Totals, scrape

routes = Routes()
TOTALS = web.AppKey("totals", Totals)


@routes.setup
def add_totals(app: web.Application) -> None:
    app[TOTALS] = Totals()


@routes.get("/metrics", scope="read", produces="text/plain")
async def get_metrics(call: Call) -> web.Response:
    """Metrics for Prometheus."""
    body = await scrape(call.box, call.settings, call.request.app[TOTALS])
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return web.Response(body=body, headers=headers)
