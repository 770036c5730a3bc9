import asyncio

import anyio
import pytest

from postbox.access.tokens import revoke_token
from postbox.handlers.instagram.leasing import LongPolls
from tests.handlers.instagram.support import handles, items, job_row, post, queue_scrapes

LEASE = 300
SOONER_THAN_THE_WAIT = 18


async def waiting_poll(service, collector):
    """Starts a long poll, and returns its task once the server has it."""
    contacts = "select max(last_seen_at) from creators.collectors"
    before = await service.db.fetchval(contacts)
    task = asyncio.create_task(collector.lease(wait=20))
    while await service.db.fetchval(contacts) == before:
        await anyio.sleep(0.005)
    return task


async def test_one_lease_gives_several_jobs_and_none_twice(service, collector, rival):
    await queue_scrapes(service, "a", "b", "c")

    first, second = await collector.lease(limit=2), await rival.lease(limit=2)

    assert (handles(first), handles(second)) == (["a", "b"], ["c"])
    assert set(first[0]) == {"id", "lease", "lease_expires_at", "job_type", "payload"}
    assert await collector.lease() == []


async def test_a_long_poll_wakes_when_work_comes(service, collector):
    poll = await waiting_poll(service, collector)
    await queue_scrapes(service, "mira")
    with anyio.fail_after(SOONER_THAN_THE_WAIT):
        assert handles(await poll) == ["mira"]


async def test_a_poll_whose_collector_hung_up_leaves_the_job_to_another(service, collector, rival):
    (await waiting_poll(service, collector)).cancel()
    poll = await waiting_poll(service, rival)
    await queue_scrapes(service, "mira")
    with anyio.fail_after(SOONER_THAN_THE_WAIT):
        assert handles(await poll) == ["mira"]


async def test_a_shutdown_answers_waiting_polls_at_once(service):
    polls = LongPolls(service.box, service.settings.collectors)
    poll = asyncio.create_task(polls.poll(1, limit=1, wait=20, has_left=lambda: False))
    while not polls._waits:
        await anyio.sleep(0.005)

    polls.close()

    with anyio.fail_after(SOONER_THAN_THE_WAIT):
        assert (await poll)[0] == []


async def test_a_repeated_completion_changes_nothing(service, collector):
    await queue_scrapes(service, "mira")
    [job] = await collector.lease()

    replies = await asyncio.gather(*(collector.complete(job, follower_count=10) for _ in range(3)))
    late = await collector.complete(job, follower_count=99)

    assert sorted(reply.body["outcome"] for reply in replies) == ["repeated", "repeated", "stored"]
    assert late == (200, {"outcome": "repeated"})
    assert [profile["followers"] for profile in await items(service, "/api/profiles")] == [10]
    assert [entry["successes"] for entry in await items(service, "/api/collectors")] == [1]


async def test_only_the_same_answer_counts_as_a_repeat(service, collector):
    await queue_scrapes(service, "found", "missing")
    found, missing = await collector.lease(limit=2)
    await asyncio.gather(collector.complete(found), collector.fail(missing, "not_found"))

    assert await collector.fail(missing, "not_found") == (200, {"outcome": "repeated"})
    assert (await collector.complete(missing)).status == 409
    assert {
        (await collector.fail(found, code)).status for code in ("not_found", "throttled", "error")
    } == {409}


async def test_results_that_arrive_together_are_each_counted_and_leave_no_lease(service, collector):
    await queue_scrapes(service, *"abcdefghijkl")
    failing, *jobs = await collector.lease(limit=12)

    answers = [collector.complete(job, id=str(job["id"])) for job in jobs]
    await asyncio.gather(collector.fail(failing, "error"), *answers)

    charted = await service.db.fetchrow(
        "select sum(started), sum(succeeded), sum(retried)"
        " from postbox.runs where step = '1 minute'"
    )
    assert tuple(charted) == (12, 11, 1)
    assert await service.db.fetchval("select count(*) from postbox.processes where remote") == 0


async def test_an_expired_lease_goes_to_another_and_the_late_result_is_refused(
    service, collector, rival
):
    await queue_scrapes(service, "mira")
    [stale] = await collector.lease()
    await service.travel(LEASE + 1)
    [fresh] = await rival.lease()

    assert (await collector.complete(stale, follower_count=1)).status == 409
    assert (await collector.extend(stale)).status == 409
    assert (await rival.complete(fresh, follower_count=2)).status == 200
    assert (await collector.complete(stale, follower_count=1)).status == 409
    assert [profile["followers"] for profile in await items(service, "/api/profiles")] == [2]
    assert (await job_row(service, fresh))["attempts"] == 1


async def test_extending_keeps_a_lease_past_its_first_end(service, collector, rival):
    await queue_scrapes(service, "mira")
    [job] = await collector.lease()
    await service.travel(LEASE - 10)

    assert (await collector.extend(job)).body["lease_expires_at"] > job["lease_expires_at"]

    await service.travel(20)
    assert await rival.lease() == []
    assert (await collector.complete(job)).status == 200


async def test_a_collector_cannot_use_the_lease_of_another(service, collector, rival):
    await queue_scrapes(service, "mira")
    [job] = await collector.lease()

    replies = [await rival.complete(job), await rival.extend(job)]
    replies += [await rival.fail(job, code) for code in ("not_found", "throttled", "error")]
    replies += [
        await collector.complete({**job, "lease": lease}) for lease in ("wrong", "", "\x00")
    ]

    assert {reply.status for reply in replies} == {409}
    assert (await collector.complete(job)).body == {"outcome": "stored"}


@pytest.mark.parametrize(("code", "rest"), [("throttled", 900), ("login_required", 3600)])
async def test_a_blocked_collector_rests_and_its_job_spends_no_try(
    service, collector, rival, code, rest
):
    await queue_scrapes(service, "a", "b")
    [job] = await collector.lease()

    assert (await collector.fail(job, code)).status == 200

    assert (await job_row(service, job))["attempts"] == 0
    await service.travel(rest - 10)
    assert (await collector.post("lease")).body == {"jobs": [], "resting": code}
    assert len(await rival.lease()) == 1
    await service.travel(11)
    assert len(await collector.lease()) == 1


async def test_an_operator_sees_a_rest_and_can_end_it(service, collector):
    await queue_scrapes(service, "mira")
    [job] = await collector.lease()
    await collector.fail(job, "login_required", "sign in \x00\ud83c")
    [entry] = await items(service, "/api/collectors")
    assert (entry["failures"], entry["rest_reason"]) == (1, "login_required")
    assert entry["last_error"] == "login_required: sign in \ufffd"

    assert (await post(service, f"/api/collectors/{entry['id']}/resume")).status == 204

    assert handles(await collector.lease()) == ["mira"]


@pytest.mark.parametrize("collector_settings", [{"pace": 10}])
async def test_the_pace_counts_each_job_and_holds_for_parallel_polls(service, collector, rival):
    await queue_scrapes(service, *"abcdefghijkl")

    polls = await asyncio.gather(*(collector.lease(limit=2) for _ in range(4)))

    assert sorted(map(len, polls)) == [0, 0, 0, 2]
    assert len(await rival.lease(limit=9)) == 9
    await service.travel(15)
    assert await collector.lease() == []
    await service.travel(6)
    assert len(await collector.lease()) == 1


@pytest.mark.parametrize("collector_settings", [{"pace": 0.2}])
async def test_a_long_poll_waits_out_the_pace(service, collector):
    await queue_scrapes(service, "a", "b")
    assert handles(await collector.lease() + await collector.lease(wait=20)) == ["a", "b"]


async def test_a_revoked_token_gets_no_job_even_from_its_waiting_poll(service, collector, rival):
    poll = await waiting_poll(service, collector)
    await revoke_token(
        service.db, await service.db.fetchval("select token_id from creators.collectors")
    )
    await queue_scrapes(service, "mira")

    assert await poll == []
    assert (await collector.post("lease")).status == 401
    assert handles(await rival.lease()) == ["mira"]


async def test_collector_tokens_and_collector_routes_go_only_together(service, collector):
    for path in ("/api/profiles", "/api/collectors", "/api/links", "/api/jobs"):
        assert (await collector.client.get(path)).status == 403
    for scope, status in (("read", 403), ("dispatch", 403), (None, 401)):
        client = await service.client_with(scope)
        assert (await client.post("/api/collector/jobs/lease", json={})).status == status


async def test_cors_admits_extensions_and_only_to_collector_routes(service):
    stranger = await service.client_with(None)
    extension = "moz-extension://3f2b8c1e-0000-4000-8000-5d6e7f8a9b0c"

    async def allowed(method, path, origin):
        response = await stranger.request(method, path, headers={"Origin": origin})
        return response.status, response.headers.get("Access-Control-Allow-Origin")

    assert await allowed("OPTIONS", "/api/collector/jobs/7/complete", extension) == (204, extension)
    assert await allowed("POST", "/api/collector/jobs/lease", extension) == (401, extension)
    assert await allowed("OPTIONS", "/api/collector/jobs/lease", "https://site.example") == (
        204,
        None,
    )
    assert await allowed("GET", "/api/collectors", extension) == (401, None)
