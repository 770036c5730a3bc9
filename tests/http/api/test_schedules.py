import pytest

from tests.http.api.support import call, get

GREETING = {"job": "Greet", "args": {"who": "you"}, "cron": "@daily", "timezone": "Europe/Berlin"}


async def test_a_schedule_is_put_fired_and_deleted(service):
    put = await call(service, "PUT", "/api/schedules/greet:7", json=GREETING)
    assert (put["in_words"], put["declared"]) == ("At 00:00 every day", False)
    await service.box.travel(25 * 3600)
    await service.box.drain(schedules=True)
    job = (await get(service, "/api/schedules/greet:7"))["last_job"]
    assert await service.box.result(job) == {"said": "hello you"}

    await call(service, "DELETE", "/api/schedules/greet:7")
    await call(service, "DELETE", "/api/schedules/greet:7", 404)
    await call(service, "GET", "/api/schedules/greet:7", 404)


async def test_the_list_has_the_declared_ones_first_and_comes_in_pages(service):
    for name in "cAb":
        await call(service, "PUT", f"/api/schedules/{name}", json=GREETING)
    page = await get(service, "/api/schedules", limit=1)
    names = [page["items"][0]["name"]]
    while page["next"]:
        page = await get(service, "/api/schedules", limit=1, cursor=page["next"])
        names += [each["name"] for each in page["items"]]
    assert names == ["Nightly", "A", "b", "c"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("Nightly", {}, "is declared"),
        ("a", {"job": "Gret"}, "Did you mean 'Greet'"),
        ("a", {"args": {}}, "who"),
        ("a", {"cron": "0 0 31 2 *"}, "Bad cron line"),
        ("a", {"timezone": "../etc"}, "Unknown time zone"),
    ],
)
async def test_a_schedule_that_cannot_work_is_refused(service, name, change, cause):
    problem = await call(service, "PUT", f"/api/schedules/{name}", 422, json=GREETING | change)
    assert cause in problem["detail"]
