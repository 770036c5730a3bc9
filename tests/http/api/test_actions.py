from postbox import chain
from tests.http.api.support import (
    PLAIN,
    Charge,
    Endless,
    Flaky,
    Greet,
    Metered,
    call,
    found,
    get,
    post,
    until,
)


async def test_a_retry_with_edited_arguments_keeps_a_masked_secret(service):
    job = await service.box.dispatch(Charge(order=7, card="12345", problem="declined"))
    await service.drain()
    args = (await get(service, f"/api/jobs/{job}"))["args"]
    assert (
        "order"
        in (await post(service, f"/api/jobs/{job}/retry", {"args": args | {"order": "x"}}, 422))[
            "detail"
        ]
    )
    assert (await post(service, f"/api/jobs/{job}/retry", {"args": args | {"problem": None}}))[
        "state"
    ] == "ready"
    await service.drain()
    assert await service.box.result(job) == len("12345")


async def test_an_action_that_the_state_forbids_is_refused_with_that_state(service):
    job = await service.box.dispatch(Greet(who="Ada"))
    await service.drain()
    for action in ("retry", "cancel", "run"):
        assert (
            "succeeded" in (await post(service, f"/api/jobs/{job}/{action}", expect=409))["detail"]
        )
        await post(service, f"/api/jobs/{job + 1}/{action}", expect=404)
    await call(service, "DELETE", f"/api/jobs/{job}", 204)
    await call(service, "DELETE", f"/api/jobs/{job}", 404)


async def test_a_running_job_can_be_cancelled_but_not_deleted(start_service):
    service = await start_service(**PLAIN, work=True)
    job = await service.box.dispatch(Endless(), delay=600)
    await post(service, f"/api/jobs/{job}/run")
    await until(lambda: found(service, state="running"))
    await call(service, "DELETE", f"/api/jobs/{job}", 409)
    await post(service, f"/api/jobs/{job}/cancel")
    assert await until(lambda: found(service, state="cancelled")) == [job]


async def test_a_bulk_action_touches_only_what_matches_and_is_audited(service):
    problems = ["timeout 1", "timeout 2", "declined"]
    *timeouts, declined = await service.box.dispatch_many(
        [Charge(order=1, problem=each) for each in problems]
    )
    await service.drain()
    body = {"action": "retry", "matching": {"cause": "timeout #"}}
    assert await post(service, "/api/job-actions", body) == {"jobs": 2, "conflicts": 0}
    assert (await found(service, state="ready"), await found(service, state="failed")) == (
        timeouts[::-1],
        [declined],
    )
    assert (await get(service, "/api/audit"))["items"][0]["detail"] == body | {"jobs": 2}


async def test_a_bulk_action_on_everything_must_say_so(service):
    job = await service.box.dispatch(Greet(who="Ada"))
    for matching in ({}, {"queu": "typo"}, {"q": ""}, {"queue": None}):
        await post(service, "/api/job-actions", {"action": "delete", "matching": matching}, 422)
    assert await found(service) == [job]
    assert (
        await post(service, "/api/job-actions", {"action": "delete", "matching": {"all": True}})
    )["jobs"] == 1


async def test_a_flow_is_retried_and_cancelled_as_a_whole(service):
    flow = await service.box.dispatch(chain(Flaky(), Greet(who="after")))
    await service.drain()
    [skipped] = await found(service, state="cancelled")
    assert (
        "chain or batch"
        in (await post(service, f"/api/jobs/{skipped}/retry", expect=409))["detail"]
    )
    assert (await post(service, f"/api/flows/{flow}/retry"))["jobs"] == 1
    assert await found(service, state="waiting") == [skipped]
    assert (await post(service, f"/api/flows/{flow}/cancel"))["state"] == "cancelled"
    await post(service, f"/api/flows/{flow}/cancel", expect=409)


async def test_the_overview_shows_a_pause_and_a_resize_at_once(service):
    async def billing():
        return next(
            queue
            for queue in (await get(service, "/api/overview"))["queues"]
            if queue["name"] == "billing"
        )

    job = await service.box.dispatch(Charge(order=1))
    assert not (await billing())["paused"]
    await post(service, "/api/queues/billing/pause")
    await post(service, "/api/queues/billing/resize", {"concurrency": 3})
    assert (await billing()).items() >= {"paused": True, "resized_to": 3, "ready": 1}.items()
    assert (await get(service, f"/api/jobs/{job}/why"))["reason"] == "queue billing is paused"
    await post(service, "/api/queues/billing/resume")
    assert not (await billing())["paused"]


async def test_a_limit_is_held_lifted_overridden_and_reset(service):
    jobs = await service.box.dispatch_many([Metered()] * 3)
    await post(service, "/api/limits/meter/hold", {"reason": "maintenance"})
    await service.drain()
    assert "maintenance" in (await get(service, f"/api/jobs/{jobs[0]}/why"))["reason"]
    await call(service, "PUT", "/api/limits/meter/override", json={"daily": 2})
    await call(service, "DELETE", "/api/limits/meter/hold")
    await service.drain()
    assert await found(service, state="ready") == jobs[2:]
    await call(service, "DELETE", "/api/limits/meter/override")
    await service.drain()
    assert (await get(service, "/api/limits"))["items"][0]["used_today"] == 3
    assert (
        "meter"
        in (await post(service, "/api/limits/metre/hold", {"reason": "typo"}, 404))["detail"]
    )


async def test_a_schedule_is_explained_run_and_paused(service):
    job = (await post(service, "/api/schedules/Nightly/run"))["id"]
    await post(service, "/api/schedules/Nightly/pause")
    [schedule] = (await get(service, "/api/schedules"))["items"]
    assert (schedule["last_job"], schedule["next_at"], schedule["in_words"]) == (
        job,
        None,
        "At 02:30 every day",
    )
