"""Jobs for an operator to look at, and short ways to call the API."""

import anyio

from postbox import Fail, Job
from postbox.queues.admin import search


class Greet(Job):
    who: str
    times: int = 1

    tags = ("friendly",)

    async def handle(self, ctx):
        return {"said": f"hello {self.who}"}


class Charge(Job):
    order: int
    card: str = "4111-secret-card"
    problem: str | None = None

    queue = "billing"
    secret = ("card",)

    async def handle(self, ctx):
        if self.problem:
            raise Fail(self.problem)
        return len(self.card)


class Flaky(Job):
    note: str = ""

    tries = 2
    backoff = 0

    async def handle(self, ctx):
        raise RuntimeError(f"broke on try {ctx.attempt} {self.note}")


class Metered(Job):
    limits = ("meter",)

    async def handle(self, ctx):
        pass


class Endless(Job):
    async def handle(self, ctx):
        await ctx.progress(3, 10)
        await anyio.sleep_forever()


class Approve(Job):
    card: str = "4242"

    secret = ("card",)

    async def handle(self, ctx):
        await ctx.step("charge", lambda: f"paid with {self.card}")
        if not await ctx.receive("approval"):
            raise Fail("not approved")


class Nightly(Job):
    schedule = "30 2 * * *"

    async def handle(self, ctx):
        pass


PLAIN = {
    "jobs": [Greet, Charge, Flaky, Metered, Endless, Nightly],
    "creators": {"enabled": False},
    "limits": {"meter": {"daily": 10}},
}


async def call(service, method, path, expect=None, **options):
    async with service.client.request(method, path, **options) as response:
        body = await response.json(content_type=None)
        assert response.status == expect if expect else response.ok, (response.status, body)
        return body


async def get(service, path, **params):
    return await call(service, "GET", path, params=params)


async def post(service, path, body=None, expect=None):
    return await call(service, "POST", path, expect, json=body)


async def found(service, **params):
    return [job["id"] for job in (await get(service, "/api/jobs", **params))["items"]]


def hurry_searches(monkeypatch):
    """Each request then looks at seven jobs."""
    for name, value in {"FIRST_WIDTH": 7, "BRIEFLY": 0, "AT_MOST": 0}.items():
        monkeypatch.setattr(search, name, value)


async def until(look):
    """For a change that a worker makes, which sends this test no event."""
    with anyio.fail_after(20):
        while not (value := await look()):
            await anyio.sleep(0.02)
    return value
