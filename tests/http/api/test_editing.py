from datetime import UTC, datetime

import anyio
import pytest

from postbox import Fail, Job, chain
from tests.http.api.support import PLAIN, Charge, Endless, Greet, call, found, get, post, until


class Sync(Job):
    user: int
    broken: bool = False

    unique = True
    tags = ("user:{user}",)

    async def handle(self, ctx):
        if self.broken:
            raise Fail("broken")
        return self.user


class Export(Job):
    user: int
    endless: bool = False

    without_overlapping = ("user",)

    async def handle(self, ctx):
        if self.endless:
            await anyio.sleep_forever()
        return self.user


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN | {"jobs": [Sync, Export, Charge, Endless, Greet]})


async def edit(service, job, expect=None, **changes):
    return await call(service, "PATCH", f"/api/jobs/{job}", expect, json=changes)


async def test_an_edited_job_runs_in_its_new_queue_place_and_time_with_its_secret(service):
    first = await service.box.dispatch(Greet(who="first"), queue="other")
    job = await service.box.dispatch(Charge(order=1, card="12345", problem="declined"), delay=600)
    args = {"order": 1, "card": "********"}
    await edit(service, job, args=args, queue="other", priority=1, at="2000-01-01T00:00:00Z")
    await service.box.work(["other"], 1, until_empty=True)
    assert await service.box.result(job, timeout=5) == len("12345")
    assert (await service.box.jobs.get(job)).started_at < (
        await service.box.jobs.get(first)
    ).started_at
    assert (await get(service, "/api/audit"))["items"][0]["detail"] == {
        "edited": ["args", "queue", "priority", "at"]
    }


async def test_the_unique_key_and_tags_follow_new_arguments(service):
    job, other = await service.box.dispatch_many([Sync(user=1), Sync(user=2)], tags=["extra"])
    assert "unique key" in (await edit(service, job, 409, args={"user": 2}))["detail"]
    assert (await edit(service, job, args={"user": 3}))["tags"] == ["user:3", "extra"]
    assert await service.box.dispatch(Sync(user=3)) == job
    assert await service.box.dispatch(Sync(user=1)) not in (job, other)


async def test_tags_follow_the_arguments_of_a_retry(service):
    job = await service.box.dispatch(Sync(user=1, broken=True))
    await service.drain()
    assert (await post(service, f"/api/jobs/{job}/retry", {"args": {"user": 2}}))["tags"] == [
        "user:2"
    ]


async def test_a_refused_edit_changes_nothing(service):
    job = await service.box.dispatch(Greet(who="Ada"))
    before = await service.box.jobs.get(job)
    for wrong in (
        {"args": {"who": 5}},
        {"queue": ""},
        {"priority": 2**31},
        {"at": "2031-01-01T00:00:00"},
    ):
        await edit(service, job, 422, **{"priority": 3} | wrong)
    assert await service.box.jobs.get(job) == before
    await service.drain()
    assert "succeeded" in (await edit(service, job, 409, priority=1))["detail"]
    await edit(service, job + 1, 404, priority=1)


async def test_a_running_job_is_left_alone_and_the_next_in_its_chain_goes_on_waiting(service):
    await service.box.dispatch(chain(Endless(), Greet(who="Ada")))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(service.box.work)
        (running,) = await until(lambda: found(service, state="running"))
        (waiting,) = await found(service, state="waiting")
        assert "running" in (await edit(service, running, 409, priority=1))["detail"]
        assert (
            "ahead of it"
            in (await edit(service, waiting, 409, at=datetime.now(UTC).isoformat()))["detail"]
        )
        assert (await edit(service, waiting, args={"who": "Bo"}))["state"] == "waiting"
        tasks.cancel_scope.cancel()


async def test_a_refused_retry_keeps_the_arguments_that_the_job_failed_with(service):
    job = await service.box.dispatch(Sync(user=1, broken=True))
    await service.drain()
    await service.box.dispatch(Sync(user=2))
    before = await service.box.jobs.get(job)
    assert (
        "unique key"
        in (await post(service, f"/api/jobs/{job}/retry", {"args": {"user": 2}}, 409))["detail"]
    )
    assert await service.box.jobs.get(job) == before


async def test_the_limit_key_follows_new_arguments(service):
    _, freed = await service.box.dispatch_many([Export(user=1, endless=True), Export(user=1)])
    blocked = await service.box.dispatch(Export(user=2), delay=600)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(service.box.work)
        await until(lambda: found(service, state="running"))
        await edit(service, blocked, args={"user": 1}, at="2000-01-01T00:00:00Z")
        await edit(service, freed, args={"user": 3})
        assert await service.box.result(freed, timeout=20) == 3
        assert "1 at once" in await service.box.jobs.why(blocked)
        tasks.cancel_scope.cancel()
