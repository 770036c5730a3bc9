import email
import email.policy

import anyio
import pytest
from aiohttp import web

from postbox.access.tokens import create_token
from postbox.handlers.instagram.store import fleet
from postbox.monitoring.alerts import send_alerts
from postbox.monitoring.attention import survey
from postbox.testing.mailbox import serve_mailbox
from postbox.testing.servers import serve
from tests.http.api.support import PLAIN, Charge, Flaky, Greet, Metered


class Webhook:
    def __init__(self):
        self.bodies = []
        self.status = 200
        self.called = anyio.Event()

    async def receive(self, request):
        self.bodies.append(await request.json())
        self.called.set()
        return web.Response(status=self.status)


@pytest.fixture
async def webhook():
    hook = Webhook()
    app = web.Application()
    app.router.add_post("/secret-path", hook.receive)
    async with serve(app) as url:
        hook.url = f"{url}/secret-path"
        yield hook


async def attention(service):
    alerts = (await survey(service.box, service.settings)).alerts
    return {
        (alert.kind, alert.subject): alert.summary for alert in alerts if alert.kind != "no_workers"
    }


async def test_a_long_wait_names_its_cause_and_spares_paused_and_exempt_queues(start_service):
    service = await start_service(**PLAIN, alerts={"waits": {"bulk": 0}})
    for queue in ("default", "bulk", "paused"):
        await service.box.dispatch(Greet(who="Ada"), queue=queue)
    await service.box.queues.pause("paused")
    assert await attention(service) == {}
    await service.travel(600)
    summary = (
        "The oldest job in queue default has waited 10 min: no running process knows the job Greet."
    )
    assert await attention(service) == {("long_wait", "default"): summary}


async def test_a_spike_needs_enough_failures_and_a_large_enough_share(start_service):
    service = await start_service(**PLAIN, alerts={"failures": 4, "failure_percent": 50})
    await service.box.dispatch_many(
        [Flaky(), *(Charge(order=n, problem="no" * (n < 4)) for n in range(9))]
    )
    await service.drain()
    assert await attention(service) == {}
    await service.box.dispatch(Flaky())
    await service.drain()
    assert await attention(service) == {
        ("failure_spike", "Flaky"): "4 of 4 runs of Flaky failed in the last 15 minutes."
    }
    await service.travel(1000)
    assert await attention(service) == {}


async def test_a_spent_budget_needs_attention(service):
    await service.box.dispatch_many([Metered()] * 10)
    await service.drain()
    assert list(await attention(service)) == [("budget_spent", "meter")]


async def test_a_collector_counts_as_silent_only_once_it_has_made_contact(start_service):
    service = await start_service()
    token, _ = await create_token(service.db, "collector", "laptop")
    await create_token(service.db, "collector", "never used")
    await fleet.check_in(service.db, token.id)
    await service.travel(3600)
    assert list((await attention(service)).values()) == [
        "Collector laptop has been silent for 60 min."
    ]


async def test_hosts_send_an_alert_once_between_them_until_it_is_time_to_repeat(
    start_service, webhook
):
    async with serve_mailbox() as mailbox:
        mail = {"host": "127.0.0.1", "port": mailbox.port, "security": "none"}
        alerts = {"webhook_url": webhook.url, "mail_to": ["ops@example.com"]}
        hosts = [await start_service(**PLAIN, mail=mail, alerts=alerts) for _ in range(2)]
        await hosts[0].box.limits.hold("meter", "bad key <!channel>\r\nBcc: x@example.com", 86_400)
        for seconds, sent in ((0, 1), (600, 1), (3600, 2)):
            await hosts[0].travel(seconds)
            async with anyio.create_task_group() as checks:
                for host in hosts * 2:
                    checks.start_soon(send_alerts, host.box, host.deps)
            assert len(webhook.bodies) == len(mailbox.messages) == sent
    assert [alert["kind"] for alert in webhook.bodies[0]["alerts"]] == ["no_workers", "limit_held"]
    assert "bad key &lt;!channel&gt;" in webhook.bodies[0]["text"]
    message = email.message_from_bytes(mailbox.messages[0], policy=email.policy.default)
    assert (message["Subject"], message["Bcc"]) == ("Postbox: no workers, limit held", None)
    assert (
        f"{hosts[0].url}/limits" in message.get_content()
        or f"{hosts[1].url}/limits" in message.get_content()
    )


async def test_an_alert_that_could_not_be_sent_is_tried_again(start_service, webhook, caplog):
    service = await start_service(**PLAIN, alerts={"webhook_url": webhook.url})
    for webhook.status in (500, 200, 200):
        await send_alerts(service.box, service.deps)
        await service.travel(61)
    assert len(webhook.bodies) == 2
    assert [record.reason for record in caplog.records if hasattr(record, "channel")] == [
        "the webhook answered 500"
    ]


async def test_a_serving_host_checks_by_itself(start_service, webhook):
    await start_service(**PLAIN, alerts={"webhook_url": webhook.url, "every": 0.01})
    await webhook.called.wait()
    assert webhook.bodies[0]["text"].startswith("No worker is running.")
