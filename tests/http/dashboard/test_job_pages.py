from datetime import UTC, datetime

import anyio
import pytest
from playwright.async_api import expect

from postbox import Job
from tests.http.api.support import PLAIN, Approve, Charge, Endless, Greet, found, until
from tests.http.dashboard.support import MARKUP


class Talkative(Job):
    text: str

    tries = 2
    backoff = 0

    async def handle(self, ctx):
        ctx.log.warning("try %d says %s", ctx.attempt, self.text)
        if ctx.attempt == 1:
            raise RuntimeError
        return {"numbers": list(range(1000, 1030)), "short": "in sight"}


@pytest.fixture
def schemas():
    return "postbox", "access"


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN | {"jobs": [Talkative, Approve, Charge, Endless, Greet]})


@pytest.fixture
async def operator(service, sign_in):
    return await sign_in(service)


async def test_a_job_is_edited_before_it_starts(service, operator):
    job_id = await service.box.dispatch(Charge(order=1, card="12345"), delay=600)
    due = (await service.box.jobs.get(job_id)).ready_at
    await operator.visit(f"/jobs/{job_id}")
    await operator.press("Edit")
    await operator.answer(
        {"Arguments": '{"order": 2, "card": "********"}', "Queue": "urgent", "Priority": "5"}
    )
    await operator.is_told("is changed")
    job = await service.box.jobs.get(job_id)
    assert (job.args["order"], job.queue, job.priority, job.ready_at) == (2, "urgent", 5, due)
    await operator.press("Edit")
    await operator.answer({"Due": "2099-06-15T12:00"})
    await operator.sees("due at 2099-06-1")
    assert (await service.box.jobs.get(job_id)).ready_at == datetime(2099, 6, 15, 12).astimezone(
        UTC
    )


async def test_a_jobs_page_has_each_attempts_log_and_folds_a_long_result(service, operator):
    job = await service.box.dispatch(Talkative(text=MARKUP + "x" * 300))
    await service.drain()
    await operator.tour({f"/jobs/{job}": f"try 2 says {MARKUP}"})
    await operator.main.get_by_text("Try 1: 1 line").click()
    await expect(operator.main.get_by_text("try 1 says")).to_be_visible()
    await expect(operator.main.get_by_text("in sight")).to_be_visible()
    await expect(operator.main.get_by_text("1029")).to_be_hidden()
    await operator.main.get_by_text("numbers 32 lines").click()
    await expect(operator.main.get_by_text("1029")).to_be_visible()


async def test_an_operator_sends_a_message_and_retries_from_a_step(service, operator):
    job = await service.box.dispatch(Approve())
    await service.box.send(job, MARKUP)
    await service.drain()
    await operator.visit(f"/jobs/{job}")
    await operator.sees("waits for a message", "paid with ********", f"1 unread message: {MARKUP}")
    await operator.press("Send a message")
    await operator.answer({"Body": "false"})
    await operator.is_told("is sent")
    await service.drain()
    await operator.tour({f"/jobs/{job}": "not approved"})
    await operator.press("Retry from here", row="approval")
    await operator.answer()
    await operator.is_told("queued again")
    assert [step.name for step in await service.box.jobs.steps(job)] == ["charge"]


async def test_a_monitored_tag_counts_its_jobs_for_every_operator(service, operator, sign_in):
    tag = f"../{MARKUP}"
    await service.box.dispatch_many(
        [Greet(who="Ada"), Charge(order=1, problem="declined")], tags=[tag]
    )
    await service.drain()
    await operator.visit("/monitoring")
    await operator.press("Monitor a tag")
    await operator.answer({"Tag": tag})
    await operator.is_told("is monitored")
    reader = await sign_in(service, "read")
    await reader.tour({"/monitoring": f"{tag}011"})
    await reader.follow(tag)
    await reader.sees("Greet", "declined")
    await operator.press("Stop monitoring")
    await operator.sees("No tag is monitored")


async def test_silenced_jobs_move_to_their_own_tab_unless_they_fail(service, operator):
    jobs = [Greet(who="Ada"), Charge(order=1), Charge(order=2, problem="declined")]
    _, charged, _ = await service.box.dispatch_many(jobs)
    await service.drain()
    await operator.visit(f"/jobs/{charged}")
    await operator.press("Silence this name")
    await operator.is_told("Charge is silenced")
    await operator.visit("/monitoring")
    await operator.press("Silence a tag")
    await operator.answer({"Tag": "friendly"})
    await operator.is_told("friendly is silenced")
    listed = operator.main.locator("tbody tr")
    await operator.visit("/jobs")
    await expect(listed).to_contain_text(["declined"])
    await expect(listed).to_have_count(1)
    await operator.visit("/monitoring")
    await operator.press("Unsilence", row="Charge")
    await operator.is_told("Charge shows again")
    await operator.visit("/jobs?state=silenced")
    await expect(listed).to_contain_text(["Greet"])
    await expect(listed).to_have_count(1)


async def test_the_search_suggests_the_tags_and_arguments_in_sight_but_no_secret(service, operator):
    await service.box.dispatch_many([Greet(who="Ada"), Charge(order=7)])
    await operator.visit("/jobs")
    suggested = operator.main.locator("#tag-suggestions option, #arg-suggestions option")
    values = await suggested.evaluate_all("options => options.map(option => option.value)")
    assert values == ["friendly", "order=7", "times=1", "who=Ada"]


async def test_all_queues_are_paused_and_resumed_at_once(service, operator):
    await operator.visit("/queues")
    for verb, paused in (("Pause", True), ("Resume", False)):
        await operator.press(f"{verb} all")
        await operator.answer()
        await operator.is_told(f"queues {verb.lower()}d")
        assert {queue.paused for queue in await service.box.queues.status()} == {paused}


async def test_a_worker_leads_to_the_jobs_that_it_runs(service, sign_in):
    await service.box.dispatch(Endless())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(service.box.work)
        await until(lambda: found(service, state="running"))
        operator = await sign_in(service)
        await operator.visit("/queues")
        await operator.follow("Running now")
        await expect(operator.main.locator("tbody tr")).to_contain_text(["Endless"])
        assert await found(service, process="1") == []
        tasks.cancel_scope.cancel()


async def test_a_slip_is_explained_and_changes_nothing(service, operator):
    job = await service.box.dispatch(Greet(who="Ada"))
    await operator.visit("/jobs")
    await operator.main.get_by_label("Argument", exact=True).fill("no value")
    await expect(operator.main.locator("input:invalid")).to_have_count(1)
    await operator.press("Run now…")
    await expect(operator.dialog).to_contain_text("every job that is not silenced")
    await operator.answer()
    await operator.is_told("0 jobs made due. This is for jobs that are scheduled.")
    await operator.visit(f"/jobs/{job}")
    await operator.press("Edit")
    await operator.answer({"Arguments": "null"})
    await expect(operator.dialog.get_by_role("alert")).to_contain_text("must be a JSON object")
