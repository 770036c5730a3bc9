"""Spans for dispatches and runs, by OpenTelemetry's conventions for messaging."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from opentelemetry import context, propagate, trace
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, TracerProvider

from postbox.queues.hooks import Dispatch, Run, RunEnd, carry, on_run_end

Headers = dict[str, str]
_run_span: ContextVar[Span | None] = ContextVar("postbox run span", default=None)


def instrument(tracer_provider: TracerProvider | None = None) -> Callable[[], None]:
    """Call it once in each producer and worker. Returns a function that undoes it."""
    tracing = _Tracing(trace.get_tracer("postbox", tracer_provider=tracer_provider))
    undoing = ExitStack()
    undoing.callback(carry("opentelemetry", tracing.capture, tracing.restore))
    undoing.callback(on_run_end(_describe_end))
    return undoing.close


class _Tracing:
    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer

    def capture(self, dispatch: Dispatch) -> Headers | None:
        """A `create` span, since the job may be sent much later, with its caller's commit."""
        attributes = _attributes("create", dispatch.queue, dispatch.name)
        if len(dispatch.work) > 1:
            attributes["messaging.batch.message_count"] = len(dispatch.work)
        name = f"create {dispatch.queue}" if dispatch.queue else "create"
        headers: Headers = {}
        with self._tracer.start_as_current_span(
            name, kind=SpanKind.PRODUCER, attributes=attributes
        ):
            propagate.inject(headers)
        return headers or None

    @contextmanager
    def restore(self, headers: Headers | None, run: Run) -> Iterator[None]:
        dispatched = propagate.extract(headers or {}, context.Context())
        created = trace.get_current_span(dispatched).get_span_context()
        attributes = _attributes("process", run.queue, run.name)
        attributes["messaging.message.id"] = str(run.id)
        attributes["postbox.job.attempt"] = run.attempt
        with ExitStack() as stack:
            stack.callback(context.detach, context.attach(dispatched))
            span = self._tracer.start_span(
                f"process {run.queue}",
                kind=SpanKind.CONSUMER,
                attributes=attributes,
                links=[Link(created)] if created.is_valid else [],
            )
            stack.enter_context(trace.use_span(span, end_on_exit=True))
            stack.callback(_run_span.reset, _run_span.set(span))
            yield


def _attributes(operation: str, queue: str | None, job: str | None) -> dict[str, str | int]:
    attributes = {
        "messaging.system": "postbox",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": queue,
        "postbox.job.name": job,
    }
    return {key: value for key, value in attributes.items() if value is not None}


def _describe_end(ending: RunEnd) -> None:
    span = _run_span.get()
    if span is None:
        return
    span.set_attribute("postbox.job.outcome", ending.outcome)
    error = ending.error
    if error is None:
        return
    # Not `record_exception`, whose texts may hold secrets.
    kind = type(error).__qualname__
    if type(error).__module__ != "builtins":
        kind = f"{type(error).__module__}.{kind}"
    message = ending.run.mask(str(error))
    stack = ending.run.mask("".join(traceback.format_exception(error)))
    details = {"exception.type": kind, "exception.message": message, "exception.stacktrace": stack}
    span.add_event("exception", details)
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR, message)
