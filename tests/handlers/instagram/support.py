from typing import Any, NamedTuple

from postbox.handlers.instagram.jobs.daily import QueueInstagramDailyScrapes
from postbox.handlers.instagram.jobs.scrape import InstagramScrape

DAY = 86_400


class Reply(NamedTuple):
    status: int
    body: Any


class Collector:
    """The protocol's four calls, as a test makes them."""

    def __init__(self, client):
        self.client = client

    async def post(self, path, **body):
        async with self.client.post(f"/api/collector/jobs/{path}", json=body) as response:
            return Reply(response.status, await response.json())

    async def lease(self, **options):
        reply = await self.post("lease", **options)
        assert reply.status == 200, reply
        return reply.body["jobs"]

    async def complete(self, job, **result):
        result = {"id": "9001", "username": job["payload"]["handle"], **result}
        return await self.post(f"{job['id']}/complete", lease=job["lease"], result=result)

    async def fail(self, job, code, message=None):
        return await self.post(
            f"{job['id']}/fail", lease=job["lease"], error_code=code, error_message=message
        )

    async def extend(self, job):
        return await self.post(f"{job['id']}/extend", lease=job["lease"])

    async def scrape(self, **result):
        [job] = await self.lease()
        reply = await self.complete(job, **result)
        assert reply.status == 200, reply
        return reply.body["outcome"]


async def get(service, path, **params):
    async with service.client.get(path, params=params) as response:
        assert response.status == 200, await response.text()
        return await response.json()


async def items(service, path, **params):
    return (await get(service, path, **params))["items"]


async def post(service, path, **body):
    async with service.client.post(path, json=body) as response:
        return Reply(response.status, await response.json() if response.status != 204 else None)


async def queue_scrapes(service, *handles):
    return await service.box.dispatch_many([InstagramScrape(username=handle) for handle in handles])


async def start_import(service, *handles):
    reply = await post(
        service, "/api/imports", urls=[f"https://instagram.com/{handle}" for handle in handles]
    )
    await service.drain()
    return reply.body["id"]


async def run_daily_schedule(service):
    await service.box.dispatch(QueueInstagramDailyScrapes())
    await service.drain()


async def job_row(service, job):
    return await service.db.fetchrow("select * from postbox.jobs where id = $1", job["id"])


def handles(jobs):
    return [job["payload"]["handle"] for job in jobs]
