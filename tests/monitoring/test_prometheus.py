import re
import socket
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.http.api.support import PLAIN, Charge, Flaky, Greet, Metered, get

RULES = Path(__file__).parents[2] / "deploy" / "prometheus-rules.yaml"


async def scrape(service):
    async with service.client.get("/metrics") as response:
        text = await response.text()
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    return text, {
        (each.name, *(each.labels[label] for label in sorted(each.labels))): each.value
        for each in samples
    }


async def test_metrics_pass_promtool_and_include_all_that_the_example_rules_use(
    start_service, require_program
):
    service = await start_service(**PLAIN | {"creators": {}})  # one rule is about collectors
    await service.box.dispatch_many([Greet(who="Ada"), Flaky(), Metered()])
    await service.drain()
    await service.box.dispatch(Charge(order=1), queue='odd "name"\\')
    text, values = await scrape(service)
    subprocess.run(
        [require_program("promtool"), "check", "metrics"], input=text, text=True, check=True
    )
    assert values["postbox_queue_jobs", 'odd "name"\\', "ready"] == 1
    assert values["postbox_job_runs_total", "Flaky", "retried", "default"] == 1
    assert values["postbox_budget_used", "meter"] == values["postbox_failed_jobs",] == 1
    assert set(re.findall(r"postbox_\w+", RULES.read_text())) <= set(
        re.findall(r"# TYPE (\w+)", text)
    )


def test_the_example_rules_fire_when_they_should(require_program):
    promtool = require_program("promtool")
    subprocess.run([promtool, "check", "rules", RULES], check=True)
    subprocess.run(
        [promtool, "test", "rules", Path(__file__).with_name("rule_cases.yaml")], check=True
    )


async def test_counters_do_not_fall_when_old_minutes_are_pruned(service):
    counts = []
    for _ in range(3):
        await service.box.dispatch(Greet(who="Ada"))
        await service.drain()
        await scrape(service)
        await service.travel(600)
        await scrape(service)
        await service.db.execute("delete from postbox.runs")
        counts.append(
            (await scrape(service))[1]["postbox_job_runs_total", "Greet", "succeeded", "default"]
        )
    assert counts == [1, 2, 3]


async def test_charts_have_a_point_for_every_step_and_can_be_narrowed(start_service):
    service = await start_service(**PLAIN)
    await service.box.dispatch_many(
        [Greet(who="Ada"), Greet(who="Bo"), Charge(order=1, problem="no")]
    )
    await service.drain()
    await service.travel(1800)

    async def totals(**query):
        points = (await get(service, "/api/metrics", **query))["points"]
        return (
            len(points),
            sum(point["succeeded"] for point in points),
            sum(point["failed"] for point in points),
        )

    assert await totals() == (60, 2, 1)
    assert await totals(span="15m") == (15, 0, 0)
    assert await totals(span="7d", queue="billing") == (84, 0, 1)
    assert (
        await totals(span="6h") == await totals(span="24h", host=socket.gethostname()) == (72, 2, 1)
    )
    assert await totals(host="another") == (60, 0, 0)
    (host,) = (await get(service, "/api/metrics/hosts", name="Greet"))["items"]
    assert (host["host"], host["succeeded"], host["failed"]) == (socket.gethostname(), 2, 0)
    assert await totals(name="Greet") == (60, 2, 0)
    assert [each["name"] for each in (await get(service, "/api/metrics/jobs"))["items"]] == [
        "Greet",
        "Charge",
    ]
