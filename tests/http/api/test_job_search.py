import pytest

from postbox import batch, chain
from postbox.queues.admin import search
from tests.http.api.support import (
    PLAIN,
    Charge,
    Endless,
    Flaky,
    Greet,
    call,
    found,
    get,
    hurry_searches,
    post,
    until,
)


async def test_jobs_are_found_by_text_in_their_name_arguments_or_error(service):
    ada, percent = await service.box.dispatch_many([Greet(who="Ada"), Greet(who="100%_sure")])
    declined = await service.box.dispatch(Charge(order=7, problem="Declined"))
    flaky = await service.box.dispatch(Flaky())
    await service.drain()
    assert await found(service, q="aDA") == [ada]
    assert await found(service, q="%_") == [percent]
    assert await found(service, q="broke on try") == [flaky]
    assert await found(service, q="charge") == [declined]
    assert await found(service, q="ada", state="failed") == []


async def test_jobs_are_found_by_the_exact_value_of_an_argument(service):
    seven, _ = await service.box.dispatch_many([Charge(order=7), Charge(order=77)])
    both, _ = await service.box.dispatch_many([Greet(who="a=b", times=2), Greet(who="a=b")])
    assert await found(service, arg="order=7") == [seven]
    assert await found(service, arg=["who=a=b", "times=2"]) == [both]


async def test_a_search_cannot_reveal_a_secret_argument(service):
    job = await service.box.dispatch(Charge(order=7, card="4111-9999", problem="declined"))
    for _ in ("while it waits", "once it has failed"):
        assert await found(service, q="4111") == await found(service, arg="card=4111-9999") == []
        assert await found(service, q="declined") == [job]
        assert "4111" not in str(await get(service, "/api/jobs"))
        await service.drain()


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("Zürich", "zÜRICH"),
        ("ПРИВЕТ мир", "привет МИР"),
        ("οδος", "ΟΔΟΣ"),
        ("東京 Tower", "東京 tower"),
        ("Box 12345", "bOX 12345"),
        ("a.c [x]^$1", "A.C [X]^$1"),
    ],
)
async def test_text_matches_in_any_case_and_script_and_is_no_pattern(service, stored, typed):
    *jobs, _ = await service.box.dispatch_many(
        [
            Greet(who=stored),
            Charge(order=1, problem=stored),
            Greet(who="Zurich abc [x]^$1 Bag 12345"),
        ]
    )
    for _ in ("while they wait", "once they have ended"):
        assert await found(service, q=typed) == jobs[::-1]
        await service.drain()


async def test_the_text_of_a_name_finds_jobs_that_have_succeeded(service):
    job = await service.box.dispatch(Greet(who="Ada"))
    await service.drain()
    assert await found(service, q="gREE") == [job]


async def test_a_search_that_runs_out_of_time_says_how_far_it_got_and_goes_on_there(
    service, monkeypatch
):
    hurry_searches(monkeypatch)
    ids = await service.box.dispatch_many(
        [Greet(who="rare" if n % 17 == 0 else "usual") for n in range(100)]
    )
    rare = ids[::17][::-1]
    seen = []
    page = {"next": ""}
    while page["next"] is not None:
        page = await get(service, "/api/jobs", q="rare", cursor=page["next"])
        seen += [job["id"] for job in page["items"]]
        reached = page["searched_to"]["id"] if page["next"] else 0
        assert seen == [job for job in rare if job >= reached]
        assert page["next"] or page["searched_to"] is None
    assert len(seen) == 6 and (await get(service, "/api/jobs", q="rare"))["items"] == []


async def test_wide_steps_keep_the_order_and_miss_nothing(service, monkeypatch):
    monkeypatch.setattr(search, "FIRST_WIDTH", 2)
    monkeypatch.setattr(search, "BRIEFLY", 60)
    monkeypatch.setattr(search, "AT_MOST", 60)
    ids = await service.box.dispatch_many([Greet(who="Ada")] * 100)
    assert await found(service, q="ada") == ids[::-1]
    assert await found(service, q="ada", limit=30) == ids[::-1][:30]


async def test_a_bulk_action_reaches_all_that_a_search_would_need_many_pages_for(
    service, monkeypatch
):
    hurry_searches(monkeypatch)
    await service.box.dispatch_many(
        [Greet(who="rare" if n % 17 == 0 else "usual") for n in range(100)]
    )
    assert (
        await post(service, "/api/job-actions", {"action": "cancel", "matching": {"q": "rare"}})
    )["jobs"] == 6


@pytest.mark.parametrize("head", [4, 2000])
async def test_each_state_lists_its_own_jobs_however_long_the_lanes(
    start_service, monkeypatch, head
):
    monkeypatch.setattr(search, "LANE_HEAD", head)
    service = await start_service(**PLAIN, work=True, worker={"concurrency": 1})
    running, *ready = await service.box.dispatch_many([Endless() for _ in range(10)])
    await until(lambda: found(service, state="running"))
    scheduled = await service.box.dispatch_many([Endless() for _ in range(6)], delay=600)
    flow = await service.box.dispatch(chain(Endless(), Greet(who="later")))
    first, second = sorted(await found(service, flow=flow))
    expected = {
        "running": [running],
        "ready": [*ready, first],
        "scheduled": scheduled,
        "waiting": [second],
    }
    for state, ids in expected.items():
        assert await found(service, state=state) == ids[::-1], state
    assert (await get(service, f"/api/jobs/{ready[3]}/why"))[
        "reason"
    ] == "3 jobs are ahead of it in queue default"


async def test_pages_cover_every_job_once(service):
    ids = await service.box.dispatch_many([Greet(who=str(n)) for n in range(5)] + [Flaky()])
    await service.drain()
    ids += await service.box.dispatch_many([Greet(who="new")] * 3)
    seen = []
    page = {"next": ""}
    while page["next"] is not None:
        page = await get(service, "/api/jobs", limit=3, cursor=page["next"])
        seen.append([job["id"] for job in page["items"]])
    assert seen == [ids[::-1][start : start + 3] for start in (0, 3, 6)]


async def test_a_bad_filter_or_cursor_is_refused_by_name(service):
    for name, value in {
        "state": "lost",
        "arg": "no-value",
        "cursor": "zzz",
        "limit": "0",
        "q": "x" * 501,
    }.items():
        assert (
            name in (await call(service, "GET", "/api/jobs", 400, params={name: value}))["detail"]
        )


async def test_two_values_for_one_argument_are_refused_so_that_neither_is_ignored(service):
    job = await service.box.dispatch(Greet(who="Bo"))
    twice = ["who=Ada", "who=Bo"]
    assert "arg" in (await call(service, "GET", "/api/jobs", 400, params={"arg": twice}))["detail"]
    await call(
        service,
        "POST",
        "/api/job-actions",
        422,
        json={"action": "delete", "matching": {"arg": twice}},
    )
    assert await found(service) == [job]


async def test_failures_are_grouped_by_cause_without_their_numbers(service):
    problems = [f"order {n} of cart 9f3a77c2 timed out after 2.5s" for n in (1, 22, 333)] + [
        "HTTP 404",
        "HTTP 500",
    ]
    ids = await service.box.dispatch_many(
        [Charge(order=1, problem=problem) for problem in problems]
    )
    await service.drain()
    failures = await get(service, "/api/failures")
    causes = {group["cause"]: group["jobs"] for group in failures["groups"]}
    assert causes == {"order # of cart # timed out after #.#s": 3, "HTTP 404": 1, "HTTP 500": 1}
    assert failures["total"] == failures["grouped"] == 5
    assert await found(service, cause=failures["groups"][0]["cause"]) == ids[2::-1]


async def test_the_total_of_failures_includes_groups_that_are_left_out(service):
    await service.box.dispatch_many(
        [Charge(order=1, problem=problem) for problem in ("late", "late", "lost")]
    )
    await service.drain()
    failures = await service.box.jobs.failures(limit=1)
    assert (failures.total, failures.grouped, [group.cause for group in failures.groups]) == (
        3,
        2,
        ["late"],
    )


async def test_each_failed_attempt_keeps_its_traceback(service):
    job = await service.box.dispatch(Flaky())
    await service.drain()
    attempts = (await get(service, f"/api/jobs/{job}/attempts"))["items"]
    assert [attempt["attempt"] for attempt in attempts] == [2, 1]
    assert "broke on try 1" in attempts[1]["error"] and "in handle" in attempts[1]["traceback"]


async def test_a_flows_tree_has_its_nested_flows_and_shows_failures_first(service):
    members = [*(Greet(who=str(n)) for n in range(40)), Charge(order=1, problem="no")]
    flow = await service.box.dispatch(
        chain(Greet(who="first"), batch(*members, allow_failures=True), name="outer")
    )
    await service.drain()
    assert [each["name"] for each in (await get(service, "/api/flows"))["items"]] == ["outer"]
    tree = await get(service, f"/api/flows/{flow}/tree")
    _, inner = tree["flows"]
    assert (inner["parent"], inner["step"], inner["succeeded"], inner["failed"]) == (flow, 1, 40, 1)
    assert [job["state"] for job in tree["jobs"] if job["flow"] == inner["id"]] == ["failed"] + [
        "succeeded"
    ] * 23
