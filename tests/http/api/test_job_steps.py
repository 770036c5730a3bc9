import pytest

from tests.http.api.support import PLAIN, Approve, get, post


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN | {"jobs": [Approve]})


async def test_a_message_wakes_its_job_whose_steps_are_listed(service):
    job = await service.box.dispatch(Approve())
    route = f"/api/jobs/{job}"
    await service.drain()
    assert await get(service, f"{route}/why") == {"reason": "waits for a message 'approval'"}
    await post(service, f"{route}/messages", {"topic": "other"})
    assert (await get(service, f"{route}/messages"))["items"] == [{"topic": "other", "messages": 1}]
    await post(service, f"{route}/messages", {"topic": "approval", "body": {"by": 2**63}})
    await service.drain()

    first = await get(service, f"{route}/steps", limit=1)
    second = await get(service, f"{route}/steps", cursor=first["next"])
    assert [(step["name"], step["result"]) for step in first["items"] + second["items"]] == [
        ("charge", "paid with ********"),
        ("approval", {"by": 2**63}),
    ]
    await post(service, f"{route}/messages", {"topic": "approval"}, expect=409)


async def test_bad_messages_and_retries_are_refused(service):
    job = await service.box.dispatch(Approve())
    route = f"/api/jobs/{job}"
    await post(service, "/api/jobs/999/messages", {"topic": "approval"}, expect=404)
    await post(service, f"{route}/messages", {"topic": ""}, expect=422)
    await post(service, f"{route}/messages", {"topic": "a", "body": "\0"}, expect=422)
    await post(service, f"{route}/retry", {"from_step": 1}, expect=409)
    await post(service, f"{route}/messages", {"topic": "approval", "body": None})
    await service.drain()
    await post(service, f"{route}/retry", {"from_step": 3}, expect=404)
    await post(service, f"{route}/retry", {"from_step": 1, "args": {}}, expect=422)
    assert (await post(service, f"{route}/retry", {"from_step": 2}))["state"] == "ready"
