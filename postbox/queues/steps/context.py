"""The methods of `Context` that are steps."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NoReturn, ParamSpec, TypeVar, Unpack, cast, overload

import msgspec

from postbox.database import Database
from postbox.database.installations import Borrowed
from postbox.queues.definition.checks import check_name
from postbox.queues.dispatch.plans import Options, Plan
from postbox.queues.errors import Duration, JobFailed, to_seconds
from postbox.queues.flows import Flow, Work, chain
from postbox.queues.running.tracebacks import describe_error
from postbox.queues.steps import recording, values
from postbox.queues.steps.journal import Kind, Step, current_step, refuse_inside_step
from postbox.queues.steps.messages import Message, check_sent
from postbox.queues.steps.recording import RunningJob
from postbox.queues.steps.store import store_in_transaction

Params = ParamSpec("Params")
Result = TypeVar("Result")


class Steps:
    __slots__ = ()

    @overload
    async def step(
        self,
        name: str,
        function: Callable[Params, Awaitable[Result]],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result: ...

    @overload
    async def step(
        self,
        name: str,
        function: Callable[Params, Result],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result: ...

    async def step(
        self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call a function and store its result. A later run gets that back, without the call."""
        job = cast(RunningJob, self)
        check_step(job.id, name, function)
        step = await recording.begin(job, "step", name)
        if step.is_over:
            return replay(step, self._step_is_unreadable)
        inside = current_step.set((job.id, name))
        try:
            result = function(*args, **kwargs)
            if inspect.isawaitable(result):
                result = await result
        except Exception as error:
            await recording.fail(job, step, error)
            raise
        except BaseException:
            recording.cut_off(job, step)
            raise
        finally:
            current_step.reset(inside)
        try:
            step.value = values.encode(result)
        except Exception as problem:
            recording.refuse(job, step, problem)
        await recording.finish(job, step)
        return result

    async def sleep(self, name: str, duration: Duration) -> None:
        """Give up the slot, and go on from here once the time has passed."""
        job = cast(RunningJob, self)
        seconds = to_seconds(duration, "A sleep's duration")
        _check_wait(job, "sleep", name)
        if not job.claim.inline:
            await _wait(job, "sleep", name, seconds)

    async def receive(self, topic: str, *, timeout: Duration | None = None) -> Any:
        """Give up the slot until a message of this topic is there, and return its body.

        Raises TimeoutError if none was sent in time.
        """
        job = cast(RunningJob, self)
        seconds = None if timeout is None else to_seconds(timeout, "timeout")
        _check_wait(job, "receive", topic)
        if not job.claim.inline:
            step = await _wait(job, "receive", topic, seconds)
            if step.value is not None:
                return msgspec.json.decode(step.value)
        elif seconds is None:
            raise RuntimeError(f"A job that runs inline would wait for {topic!r} for ever")
        raise TimeoutError(f"no message {topic!r} came in time")

    async def run(self, name: str, work: Work, **options: Unpack[Options]) -> Any:
        """Queue a job or flow, and give up the slot until it has ended.

        Returns the job's result, or the list of the flow's. Raises JobFailed.
        """
        job = cast(RunningJob, self)
        _check_wait(job, "run", name)
        flow = work if isinstance(work, Flow) else chain(work, name=job.mask(name)[:200])
        # Made only when the flow is queued, since a replay is no dispatch.
        statement = partial(Plan(**options).statement, [flow])
        if job.claim.inline:
            statement()  # refuses what a dispatch would
            results = await _run_inline(job, flow)
        else:
            step = await _wait(job, "run", name, statement)
            if step.value is None:
                raise JobFailed(step.error)
            results = msgspec.json.decode(step.value)
        return results if flow is work else next(iter(results), None)

    async def send(
        self, job_id: int, topic: str, body: object = None, *, connection: Database | None = None
    ) -> None:
        """Send a message to a job, once. It joins an open `transaction()`, or `connection`'s."""
        job = cast(RunningJob, self)
        message = Message.checked(job_id, topic, body)
        refuse_inside_step(job.id, "ctx.send")
        step = await recording.begin(job, "send", f"{topic} to job {job_id}")
        if step.is_over:
            replay(step, self._step_is_unreadable)
            return
        step.value = "null"
        try:
            await _send(job, step, message, connection)
        except Exception as error:
            await recording.fail(job, step, error)
            raise
        except BaseException:
            recording.cut_off(job, step)
            raise
        job._journal().close(step)

    # A blocking handler calls a step's function itself, between these.

    async def _begin_step(self, name: str) -> Step:
        return await recording.begin(cast(RunningJob, self), "step", name)

    async def _finish_step(self, step: Step) -> None:
        await recording.finish(cast(RunningJob, self), step)

    async def _fail_step(self, step: Step, error: Exception, encoded: str) -> None:
        await recording.fail(cast(RunningJob, self), step, error, encoded)

    async def _refuse_step(self, step: Step, problem: Exception) -> NoReturn:
        recording.refuse(cast(RunningJob, self), step, problem)

    def _step_is_unreadable(self, step: Step, problem: Exception) -> NoReturn:
        recording.unreadable(cast(RunningJob, self), step, problem)


def check_step(job_id: int, name: str, function: object) -> None:
    check_name(name, "A step's name")
    if not callable(function):
        kind = type(function).__name__
        raise TypeError(f"Step {name!r} needs a function and then its arguments, not a {kind}")
    refuse_inside_step(job_id, "ctx.step")


def replay(step: Step, unreadable: Callable[[Step, Exception], Any]) -> Any:
    """Returns or raises what the step did."""
    try:
        value = values.decode(step.value or "null")
    except Exception as problem:
        return unreadable(step, problem)
    if step.error is not None:
        raise value
    return value


def _check_wait(job: RunningJob, kind: Kind, name: str) -> None:
    check_name(name, "A topic" if kind == "receive" else "A step's name")
    refuse_inside_step(job.id, f"ctx.{kind}")
    if recording.open_transaction(job):
        raise RuntimeError(f"ctx.{kind} cannot be used in a transaction, which it would roll back")


async def _wait(job: RunningJob, kind: Kind, name: str, argument: Any) -> Step:
    """Returns the step once it is over. `argument` is its seconds, or makes a run's statement."""
    step = await recording.begin(job, kind, name)
    if step.is_over:
        return step
    journal = job._journal()
    store = job.claim.services.steps
    try:
        if kind != "run":
            step = await recording.persist(job, store.wait_for, step, argument)
        elif step.waits:
            step = await recording.persist(job, store.wait_for, step, None)
        else:
            step = await recording.persist(job, store.start_run, step, argument())
        journal.note_stored(step)
        if step.waits:
            await journal.suspend(step, _reason(step))
        if step.error is not None:
            await journal.let_others_finish()
    finally:
        journal.close(step)
    return step


async def _send(job: RunningJob, step: Step, message: Message, connection: Database | None) -> None:
    """The message and its step commit together."""
    services = job.claim.services
    schema = services.engine.schema
    transaction = recording.open_transaction(job)
    if connection is job.database or connection is services.pool:
        connection = None
    if job.claim.inline:
        await message.send_on(connection or job.database or services.pool, schema)
    elif job.database and transaction and connection in (None, transaction.connection):
        await message.send_on(job.database, schema)
        transaction.steps.append(step)
    elif connection:
        await message.send_on(connection, schema)
        await store_in_transaction(Borrowed(connection, schema), [step])
    else:
        check_sent(await recording.persist(job, services.steps.send_once, step, message))
        job._journal().note_stored(step)


def _reason(step: Step) -> str:
    if step.kind == "sleep":
        return f"for the end of sleep {step.name!r}"
    if step.kind == "receive":
        return f"for a message {step.name!r}"
    return f"for step {step.name!r}, which runs as flow {step.flow}"


async def _run_inline(job: RunningJob, flow: Flow) -> Any:
    try:
        results = await job.claim.services.box.dispatch_sync(flow)
    except Exception as error:
        raise JobFailed(describe_error(error)) from error
    return msgspec.to_builtins(results)
