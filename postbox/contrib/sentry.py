"""One Sentry event for each failure, in the trace of the job's dispatch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import sentry_sdk
from sentry_sdk.integrations import Integration
from sentry_sdk.scope import add_global_event_processor

from postbox.queues.hooks import Dispatch, Run, RunEnd, carry, on_run_end

Headers = dict[str, str]
# The parts of an event that hold a job's own text. Masking an id would ruin the event.
_TEXTS = ("breadcrumbs", "extra", "logentry", "message", "request", "tags", "user")
_FAILURE_LINES = ("job failed: %s", "job retrying: %s")
_OWN_CONTEXTS = ("trace", "job")


class PostboxIntegration(Integration):
    """Pass it to `sentry_sdk.init(integrations=[...])` in each producer and worker."""

    identifier = "postbox"

    @staticmethod
    def setup_once() -> None:
        carry("sentry", _capture, _restore)
        on_run_end(_report)
        add_global_event_processor(_drop_logged_failure)


def _is_enabled() -> bool:
    return sentry_sdk.get_client().get_integration(PostboxIntegration) is not None


def _capture(dispatch: Dispatch) -> Headers | None:
    if not _is_enabled():
        return None
    headers = {"sentry-trace": sentry_sdk.get_traceparent(), "baggage": sentry_sdk.get_baggage()}
    return {name: value for name, value in headers.items() if value}


@contextmanager
def _restore(headers: Headers | None, run: Run) -> Iterator[None]:
    """Each run has a scope of its own, which also covers what its handler sends to Sentry."""
    with sentry_sdk.isolation_scope() as scope:
        scope.clear_breadcrumbs()
        sentry_sdk.get_current_scope().span = None
        sentry_sdk.continue_trace(headers or {})
        scope.add_event_processor(partial(_describe, run))
        yield


def _report(ending: RunEnd) -> None:
    if ending.error is None or not _is_enabled():
        return
    never_started = ending.run.job is None
    with _restore(None, ending.run) if never_started else nullcontext():
        sentry_sdk.capture_exception(ending.error, tags={"job.outcome": ending.outcome})


def _describe(run: Run, event: Any, hint: object) -> Any:
    """Names the job in an event, and takes its secrets out."""
    for part in _TEXTS:
        if part in event:
            event[part] = run.mask.within(event[part])
    contexts = event.setdefault("contexts", {})
    for name in contexts.keys() - _OWN_CONTEXTS:
        contexts[name] = run.mask.within(contexts[name])
    for part in ("exception", "threads"):
        for raised in event.get(part, {}).get("values", ()):
            _mask_stack(run, raised)

    event["transaction"] = run.name
    event.setdefault("tags", {}).update({"job.name": run.name, "job.queue": run.queue})
    contexts["job"] = {"id": run.id, "name": run.name, "queue": run.queue, "attempt": run.attempt}
    return event


def _mask_stack(run: Run, raised: dict[str, Any]) -> None:
    if raised.get("value"):
        raised["value"] = run.mask.within(raised["value"])
    for frame in raised.get("stacktrace", {}).get("frames", ()):
        # A variable may hold a part of a secret, and the engine's may hold other jobs' data.
        if run.has_secrets or (frame.get("module") or "").startswith("postbox.queues."):
            frame.pop("vars", None)
        elif "vars" in frame:
            frame["vars"] = run.mask.within(frame["vars"])


def _drop_logged_failure(event: Any, hint: Any) -> Any:
    """The worker also logs each failure, which the logging integration would send again."""
    record = (hint or {}).get("log_record")
    is_repeat = record is not None and record.name == "postbox.job" and record.msg in _FAILURE_LINES
    return None if is_repeat and _is_enabled() else event
