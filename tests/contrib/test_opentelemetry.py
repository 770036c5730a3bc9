import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from postbox import Job, chain
from postbox.contrib.opentelemetry import instrument

exporter = InMemorySpanExporter()
provider = TracerProvider(shutdown_on_exit=False)
provider.add_span_processor(SimpleSpanProcessor(exporter))
tracer = provider.get_tracer("shop")


@pytest.fixture(autouse=True)
def instrumented():
    exporter.clear()
    undo = instrument(provider)
    yield
    undo()


class Charge(Job):
    card: str

    secret = ("card",)
    backoff = 0

    def handle(self, ctx):
        with tracer.start_as_current_span("bank"):
            pass
        if ctx.attempt == 1:
            raise ValueError(f"declined {self.card}")


class Label(Job):
    queue = "labels"

    async def handle(self, ctx): ...


class Fulfil(Job):
    async def handle(self, ctx):
        await ctx.run("label", Label())
        with tracer.start_as_current_span("after the step"):
            pass


def spans(name, job=None):
    return [
        span
        for span in exporter.get_finished_spans()
        if span.name == name and job in (None, span.attributes.get("postbox.job.name"))
    ]


def parents(children):
    return [child.parent.span_id for child in children]


def ids(found):
    return [span.context.span_id for span in found]


async def test_spans_follow_a_dispatch_through_a_flow_a_retry_and_steps(open_box):
    box = await open_box(Charge, Fulfil, Label)
    card = "-".join(["4111", "1111"])
    with tracer.start_as_current_span("request") as request:
        await box.dispatch(chain(Charge(card=card), Fulfil()))
    await box.drain()

    finished = exporter.get_finished_spans()
    assert {span.context.trace_id for span in finished} == {request.context.trace_id}
    (created,) = spans("create default")
    assert (created.kind, created.parent) == (trace.SpanKind.PRODUCER, request.context)
    runs = spans("process default")
    assert parents(runs) == ids([created]) * 4
    assert [link.context.span_id for run in runs for link in run.links] == parents(runs)
    outcomes = [run.attributes["postbox.job.outcome"] for run in runs]
    assert outcomes == ["retrying", "succeeded", "waiting", "succeeded"]
    assert [run.status.is_ok for run in runs] == [False, True, True, True]
    assert parents(spans("bank")) == ids(runs[:2])
    assert parents(spans("create labels")) == ids(runs[2:3])
    assert parents(spans("process labels")) == ids(spans("create labels"))
    assert parents(spans("after the step")) == ids(runs[3:])

    (event,) = runs[0].events
    assert event.attributes["exception.message"] == "declined ********"
    assert not any(card in span.to_json() for span in finished)


async def test_a_job_from_sql_begins_a_trace_of_its_own(open_box):
    box = await open_box(Label)
    job_id = await box.db.fetchval("select postbox.dispatch('Label', queue => 'labels')")
    with tracer.start_as_current_span("the worker's own"):
        await box.drain()
    (run,) = spans("process labels")
    assert (run.parent, run.kind) == (None, trace.SpanKind.CONSUMER)
    assert dict(run.attributes) == {
        "messaging.system": "postbox",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "labels",
        "messaging.message.id": str(job_id),
        "postbox.job.name": "Label",
        "postbox.job.attempt": 1,
        "postbox.job.outcome": "succeeded",
    }
