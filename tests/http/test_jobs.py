import asyncio

import pytest

from postbox import Job


class Charge(Job):
    card: str
    note: str = ""
    secret = ("card",)

    async def handle(self, ctx):
        if self.note == "leak":
            raise RuntimeError(
                f"refused with {ctx.deps.settings.mail.password} at "
                f"{ctx.deps.settings.database.url}"
            )
        return len(self.note)


@pytest.fixture
async def service(start_service):
    return await start_service(
        jobs=[Charge], creators={"enabled": False}, mail={"password": "the-mail-password"}
    )


async def post(service, note="", **body):
    response = await service.client.post(
        "/api/jobs", json={"name": "Charge", "args": {"card": "4242", "note": note}} | body
    )
    return response.status, await response.json()


async def get(service, path, **query):
    return await (await service.client.get(path, params=query)).json()


async def test_a_posted_job_runs_and_can_be_followed(service):
    status, queued = await post(service, "four")
    assert status == 201
    await service.drain()
    job = await get(service, f"/api/jobs/{queued['id']}")
    assert (job["state"], job["attempts"], job["result"]) == ("succeeded", 1, 4)
    assert "4242" not in str(job["args"])
    assert (await get(service, "/api/jobs/999"))["status"] == 404


async def test_the_list_filters_and_pages(service):
    later = [(await post(service, delay=60, queue="slow"))[1]["id"] for _ in range(3)]
    await post(service)
    first = await get(service, "/api/jobs", state="scheduled", queue="slow", name="Charge", limit=2)
    second = await get(service, "/api/jobs", state="scheduled", cursor=first["next"])
    assert ([job["id"] for job in first["items"] + second["items"]], second["next"]) == (
        later[::-1],
        None,
    )
    assert "state" in (await get(service, "/api/jobs", state="sleeping"))["detail"]


async def test_a_wrong_job_is_refused_with_the_cause_and_nothing_is_stored(service):
    for body, words in [
        ({"name": "Chrage"}, "Charge"),
        ({"args": {"card": 1}}, "card"),
        ({"args": {"card": "", "noet": ""}}, "noet"),
        ({"args": []}, "object"),
        ({"note": "\0"}, "note"),
        ({"note": "a" * 2**20}, "1 MiB"),
        ({"queue": "q" * 201}, "200"),
        ({"delay": -1}, "delay"),
        ({"priority": 2**40}, "priority"),
        ({"dealy": 1}, "dealy"),
    ]:
        status, problem = await post(service, **body)
        assert status == 422 and words in problem["detail"], problem
    assert (await get(service, "/api/jobs"))["items"] == []
    assert (await post(service, "a" * (2**20 - 100), queue="q" * 200))[0] == 201


async def test_requests_that_arrive_together_each_get_their_own_outcome(service):
    notes = ["\0" if number % 10 == 3 else str(number) for number in range(60)]
    replies = await asyncio.gather(*(post(service, note) for note in notes))
    assert [status for status, _ in replies] == [422 if note == "\0" else 201 for note in notes]
    stored = {job["id"]: job["args"]["note"] for job in (await get(service, "/api/jobs"))["items"]}
    assert stored == {
        reply["id"]: note
        for note, (status, reply) in zip(notes, replies, strict=True)
        if status == 201
    }


async def test_configured_secrets_stay_out_of_stored_errors(service):
    await post(service, "leak")
    await service.drain()
    stored = await service.db.fetchval(
        "select e::text || j.error from postbox.errors e, postbox.jobs j"
    )
    assert "refused with ********" in stored and "the-mail-password" not in stored


async def test_readiness_follows_the_database_and_liveness_does_not(service, postgres):
    from tests.conftest import administer

    async def statuses():
        return [(await service.client.get(path)).status for path in ("/healthz", "/readyz")]

    name = await service.db.fetchval("select current_database()")
    administer(postgres, f"alter database {name} allow_connections false")
    administer(
        postgres,
        f"select pg_terminate_backend(pid, 30000) from pg_stat_activity where datname = '{name}'",
    )
    assert await statuses() == [200, 503]
    assert (await post(service))[0] == 503
    administer(postgres, f"alter database {name} allow_connections true")
    assert await statuses() == [200, 200]


async def test_a_stalled_dispatch_does_not_hold_up_later_ones(service):
    await service.db.execute(
        """create function stall() returns trigger language plpgsql
           as 'begin perform pg_advisory_xact_lock(7); return new; end';
           create trigger stall before insert on postbox.live for each row
            when (new.args like '%stall%')
           execute function stall()"""
    )
    async with service.db.acquire() as holder, holder.transaction():
        await holder.execute("select pg_advisory_xact_lock(7)")
        stalled = asyncio.create_task(post(service, "stall"))
        while not await holder.fetchval(
            "select count(*) from pg_locks where objid = 7 and not granted"
        ):
            await asyncio.sleep(0.01)
        assert (await post(service))[0] == 201
        assert not stalled.done()
    assert (await stalled)[0] == 201
