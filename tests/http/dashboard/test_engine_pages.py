import pytest
from playwright.async_api import expect

from postbox import batch, chain
from tests.http.api.support import PLAIN, Charge, Endless, Flaky, Greet, found, until
from tests.http.dashboard.support import MARKUP


@pytest.fixture
def schemas():
    return "postbox", "access"


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN)


@pytest.fixture
async def operator(service, sign_in):
    return await sign_in(service)


async def test_every_page_shows_markup_as_text_and_fits_a_phone_under_a_prefix(
    start_service, sign_in
):
    service = await start_service(**PLAIN, http={"public_url": "{url}/ops"})
    greeting, flaky = await service.box.dispatch_many(
        [Greet(who=MARKUP + "x" * 300), Flaky(note=MARKUP)], queue=MARKUP
    )
    flow = await service.box.dispatch(
        chain(Greet(who="a"), batch(Greet(who="b"), name="inner"), name=MARKUP)
    )
    await service.drain()
    await service.box.limits.hold("meter", MARKUP)
    operator = await sign_in(service, prefix="/ops")
    await operator.tour(
        {
            "/": MARKUP,
            "/queues": "No worker is running",
            "/jobs": MARKUP,
            f"/jobs/{greeting}": "hello <img",
            f"/jobs/{flaky}": "Traceback",
            "/failures": "broke on try # <img",
            "/flows": MARKUP,
            f"/flows/{flow}": "inner",
            "/schedules": "At 02:30 every day",
            "/limits": MARKUP,
            "/charts?span=24h": MARKUP,
            "/audit": "POST /login",
            "/jobs/999": "There is no job 999.",
            "/jobs?state=lost": "state",
        }
    )
    await operator.page.get_by_role("button", name="Menu").click()
    await expect(
        operator.page.get_by_role("navigation", name="Pages").get_by_role("link")
    ).to_have_count(10)
    assert (await service.client.get("/profiles")).status == 404


async def test_a_read_token_sees_jobs_with_secrets_masked_and_no_actions(service, sign_in):
    job = await service.box.dispatch(Charge(order=7, problem="declined"))
    await service.drain()
    reader = await sign_in(service, "read")
    for path in (
        "/jobs",
        f"/jobs/{job}",
        "/failures",
        "/monitoring",
        "/queues",
        "/limits",
        "/schedules",
    ):
        await reader.visit(path)
        assert set(await reader.main.get_by_role("button").all_inner_texts()) <= {"Search"}, path
        assert "4111" not in await reader.page.content()
    await reader.page.get_by_role("button", name="Sign out").click()
    await reader.page.wait_for_url("**/login")


async def test_a_job_is_queued_hurried_cancelled_retried_and_deleted(service, operator):
    await operator.visit("/jobs")
    await operator.press("New job")
    await operator.dialog.get_by_role("combobox").select_option("Greet")
    await operator.answer({"Arguments": '{"who": 5}', "Delay": "600"})
    await expect(operator.dialog.get_by_role("alert")).to_contain_text("Expected `str`")
    await operator.answer({"Arguments": '{"who": "Ada"}'})
    await operator.sees("Why it waits: due at")
    await operator.press("Run now")
    await operator.sees("Why it waits: no running process knows the job Greet")
    await operator.press("Cancel")
    await operator.press("Retry")
    await operator.is_told("queued again")
    await service.drain()
    await operator.sees("hello Ada")  # by itself
    await operator.press("Delete")
    await operator.answer()
    await operator.sees("No jobs yet")
    await operator.follow("Silenced")
    await operator.sees("No silenced job has succeeded")
    await operator.visit("/audit")
    await operator.sees('"name":"Greet"')  # who queued it


async def test_editing_arguments_keeps_secrets_and_long_numbers(service, operator):
    job = await service.box.dispatch(Charge(order=2**63 - 1, card="12345", problem="declined"))
    await service.drain()
    await operator.visit(f"/jobs/{job}")
    await operator.press("Edit and retry")
    shown = await operator.dialog.get_by_label("Arguments").input_value()
    await operator.answer({"Arguments": shown.replace('"declined"', "null")})
    await operator.is_told("queued again")
    await service.drain()
    assert await service.box.result(job) == len("12345")
    assert (await service.box.jobs.get(job)).args["order"] == 2**63 - 1


async def test_bulk_actions_take_the_selection_or_else_all_that_matches(service, operator):
    kept = await service.box.dispatch(Greet(who="kept"), delay=600)
    spam = await service.box.dispatch_many([Greet(who="spam")] * 60, delay=600)
    await operator.visit("/jobs")
    await operator.search("Text in arguments or error", "spam")
    await operator.follow("Older")
    await expect(operator.main.get_by_role("checkbox")).to_have_count(10)
    await operator.main.get_by_label(f"Select job {spam[0]}", exact=True).check()
    for button, told in (
        ("Run now…", "1 job made"),
        ("Cancel…", "60 jobs cancelled"),
        ("Retry…", "60 jobs queued"),
        ("Delete…", "60 jobs deleted"),
    ):
        await operator.press(button)
        await operator.answer()
        await operator.is_told(told)
    await operator.sees("No job matches")
    assert await found(service) == [kept]


async def test_failures_are_listed_retried_and_deleted_by_cause(service, operator):
    problems = ["timeout 1", "timeout 2", "declined"]
    *timeouts, _ = await service.box.dispatch_many(
        [Charge(order=1, problem=each) for each in problems]
    )
    await service.drain()
    await operator.visit("/failures")
    await operator.follow("timeout #")
    await expect(operator.main.get_by_role("checkbox")).to_have_count(2)
    await operator.visit("/failures")
    await operator.press("Retry", row="timeout #")
    await operator.answer()
    await operator.is_told("2 jobs queued again")
    await operator.press("Delete all")
    await operator.answer()
    await operator.sees("No failed jobs")
    assert await found(service) == timeouts[::-1]


async def test_a_flow_is_retried_and_cancelled(service, operator):
    flow = await service.box.dispatch(chain(Flaky(), Greet(who="after"), name="checkout"))
    await service.drain()
    await operator.visit("/flows")
    await operator.follow("checkout")
    await operator.press("Retry failed jobs")
    await operator.sees("Greetwaiting")
    await operator.press("Cancel")
    await operator.answer()
    await operator.is_told("cancelled")
    assert (await service.box.flows.get(flow)).state == "cancelled"


async def test_queues_are_paused_and_resized_and_workers_restarted(start_service, sign_in):
    service = await start_service(**PLAIN, work=True)
    job = await service.box.dispatch(Endless(), queue="billing")
    await until(lambda: found(service, state="running"))
    operator = await sign_in(service)
    await operator.visit(f"/jobs/{job}")
    await operator.sees("3 of 10")
    await operator.visit("/queues")
    for button, paused in (("Pause", True), ("Resume", False)):
        await operator.press(button, row="billing")
        await operator.is_told("is paused" if paused else "running again")
        assert (
            await service.db.fetchval("select paused from postbox.queues where name = 'billing'")
            == paused
        )
    await operator.press("Resize", row="billing")
    await operator.answer({"Slots": "3"})
    await operator.is_told("resized")
    assert (
        await service.db.fetchval("select concurrency from postbox.queues where name = 'billing'")
        == 3
    )
    await operator.press("Restart all")
    await operator.answer()
    await operator.is_told("Asked 1 worker")


async def test_limits_and_schedules_are_changed(service, operator):
    await operator.visit("/limits")
    await operator.press("Hold")
    await operator.answer({"Reason": "maintenance", "Minutes": "30"})
    await operator.sees("Held: maintenance. Ends in 30 min.")
    await operator.press("Lift hold")
    await operator.is_told("open again")
    await operator.press("Change")
    await operator.answer({"Daily budget": "250"})
    await operator.sees("0 of 250", "overridden")
    await operator.press("Reset rule")
    await operator.sees("0 of 10")
    await operator.visit("/schedules")
    await operator.press("Run now")
    await operator.is_told("Queued as job")
    await operator.press("Pause")
    await operator.sees("paused")
    await operator.press("Resume")
    await operator.is_told("on again")
    assert len(await found(service, name="Nightly")) == 1


async def test_a_refresh_keeps_focus_and_typing_and_can_be_stopped(service, operator):
    page = operator.page
    await page.clock.install()
    await operator.visit("/jobs")
    await page.keyboard.type("/half typed")
    await service.box.dispatch(Greet(who="first"))
    await page.clock.fast_forward(60_000)
    await operator.sees("first")
    await expect(page.locator(":focus")).to_have_value("half typed")
    await page.get_by_role("button", name="Live updates").click()
    requests = []
    page.on("request", requests.append)
    await page.clock.run_for(70_000)
    assert not requests


async def test_a_page_says_when_it_is_out_of_date_and_recovers(operator):
    page = operator.page
    await page.clock.install()
    await operator.visit("/queues")
    await page.context.set_offline(True)
    await page.clock.fast_forward(60_000)
    await expect(page.get_by_role("alert")).to_have_text(
        "This page is out of date. Postbox cannot be reached."
    )
    await operator.sees("billing")
    await page.context.set_offline(False)
    await page.clock.fast_forward(60_000)
    await expect(page.get_by_role("alert")).to_be_hidden()


async def test_the_keyboard_reads_charts_and_the_theme_is_remembered(service, operator):
    page = operator.page
    await service.box.dispatch_many([Greet(who="Ada")] * 3)
    await service.drain()
    await operator.visit("/charts?span=7d")
    await page.keyboard.press("Tab")
    await expect(page.locator(":focus")).to_have_text("Skip to content")
    await page.locator(".plot").first.press("ArrowLeft")
    await operator.sees("succeeded 3 · retried 0")
    await page.get_by_role("button", name="Switch theme").press("Enter")
    await operator.visit("/")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(19, 20, 23)")


async def test_only_the_dashboards_own_assets_are_served(service):
    stranger = await service.client_with(None)
    for name, status in {
        "main.js": 200,
        "pages/jobs.js": 200,
        "..%2Fpages.py": 404,
        "lib": 404,
    }.items():
        assert (await stranger.get(f"/assets/{name}")).status == status
