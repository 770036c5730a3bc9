"""The collector protocol: lease, complete, fail and extend. docs/collectors.md describes it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Annotated, Literal, TypeVar

import anyio
from aiohttp import web
from msgspec import Meta, Struct, ValidationError, convert

from postbox import AlreadyCompleted, LeaseLost, Release
from postbox.database import clean_text, to_json
from postbox.handlers.instagram.jobs.scrape import InstagramScrape, JobType
from postbox.handlers.instagram.leasing import LongPolls
from postbox.handlers.instagram.processor import InstagramDailyScrapeProcessor
from postbox.handlers.instagram.results import BadResult, ScrapedProfile, is_signed_in, lacks_posts
from postbox.handlers.instagram.store import fleet
from postbox.http.call import BACKEND
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()
POLLS = web.AppKey("polls", LongPolls)
STORING = web.AppKey("storing", anyio.Semaphore)
T = TypeVar("T")

MAX_RESULT_BYTES = 2 * 1024 * 1024
LONGEST_WAIT = 25  # a browser stops an extension's worker that awaits a reply for 30 s
MOST_JOBS = 50
LONGEST_ERROR = 500
LONGEST_DELAY = 86_400


class CollectorError(Exception):
    """What a collector reported."""


class LeaseRequest(Struct):
    limit: Annotated[int, Meta(ge=1, description=f"No more than {MOST_JOBS} are given.")] = 1
    wait: Annotated[
        float, Meta(ge=0, description=f"Seconds to wait for work, cut to {LONGEST_WAIT}.")
    ] = 0


class Payload(Struct):
    handle: str


class LeasedJob(Struct, omit_defaults=True):
    id: int
    lease: str
    lease_expires_at: datetime
    job_type: JobType
    payload: Payload
    account_id: Annotated[
        str | None, Meta(description="Instagram's id of the account that is wanted.")
    ] = None


class Leases(Struct, omit_defaults=True):
    jobs: list[LeasedJob]
    resting: Annotated[
        str | None, Meta(description="The error for which this collector is being rested.")
    ] = None


class Held(Struct):
    lease: Annotated[str, Meta(max_length=200)]


class Completion(Held):
    result: ScrapedProfile


class Failure(Held):
    error_code: Literal["not_found", "throttled", "login_required", "unreadable", "error"]
    error_message: str | None = None


class Receipt(Struct):
    outcome: Literal["stored", "handle_taken", "recorded", "repeated"]


class Extension(Struct):
    lease_expires_at: datetime


@routes.setup
def end_polls_at_shutdown(app: web.Application) -> None:
    polls = LongPolls(app[BACKEND].box, app[BACKEND].deps.settings.collectors)
    app[POLLS] = polls

    async def close(app: web.Application) -> None:
        polls.close()

    app.on_shutdown.append(close)


@routes.setup
def share_the_pool(app: web.Application) -> None:
    """Limit how many results are stored at once, to leave connections for everything else."""
    app[STORING] = anyio.Semaphore(max(1, app[BACKEND].deps.settings.database.pool_size // 2))


@routes.post("/api/collector/jobs/lease", scope="collector", audit=False)
async def lease_jobs(call: Call, body: LeaseRequest) -> Leases:
    """Lease Instagram profiles to read, waiting for some if there are none."""
    assignments, turn = await call.request.app[POLLS].poll(
        call.token.id,
        limit=min(body.limit, MOST_JOBS),
        wait=min(body.wait, LONGEST_WAIT),
        has_left=lambda: call.request.transport is None,
    )
    jobs = [
        LeasedJob(
            lease.id,
            lease.token,
            lease.expires_at,
            job_type,
            Payload(lease.job.username),
            account_id,
        )
        for lease, job_type, account_id in assignments
    ]
    return Leases(jobs, turn.rest_reason)


@routes.post(
    "/api/collector/jobs/{id}/complete",
    scope="collector",
    audit=False,
    max_body=MAX_RESULT_BYTES,
    accepts={"application/json": Completion},
    errors=(409,),
)
async def complete_job(call: Call, id: Id) -> Receipt:
    """Store the profile that a collector read. Repeating this changes nothing."""
    body = parse_report(await call.read(), Completion)
    completing = call.box.remote.complete(id, body.lease, holder=_holder(call))
    with _protocol_errors(id), suppress(AlreadyCompleted):
        async with call.request.app[STORING], completing as (job, ctx):
            assert isinstance(job, InstagramScrape)
            outcome = await InstagramDailyScrapeProcessor(job, ctx).process(body.result)
            answer: fleet.Answer = "read_without_posts" if lacks_posts(body.result) else "read"
            await fleet.record_answer(
                ctx.db, call.token.id, job.username, answer, signed_in=is_signed_in(body.result)
            )
        return Receipt(outcome)
    return Receipt("repeated")


@routes.post(
    "/api/collector/jobs/{id}/fail",
    scope="collector",
    audit=False,
    accepts={"application/json": Failure},
    errors=(409,),
)
async def fail_job(call: Call, id: Id) -> Receipt:
    """Report why a collector could not read a profile."""
    body = parse_report(await call.read(), Failure)
    code = body.error_code
    error = clean_text(": ".join(filter(None, (code, body.error_message)))[:LONGEST_ERROR])
    with _protocol_errors(id):
        if code == "not_found":
            return await _end_as_not_found(call, id, body.lease, error)
        setback: Exception = CollectorError(error)
        if code in ("throttled", "login_required"):
            job = await call.box.remote.job(id, body.lease, holder=_holder(call))
            if release := await _handle_refusal(call, job.username, code):
                setback = release
            else:
                code = "error"  # the handle is the cause, so nobody need sign in
        await call.box.remote.fail(id, body.lease, setback, holder=_holder(call))
    await fleet.record_failure(call.db, call.token.id, code, error)
    return Receipt("recorded")


async def _end_as_not_found(call: Call, job_id: int, lease: str, error: str) -> Receipt:
    """That is an answer, not a fault: it ends the job, in one transaction with its effects."""
    completing = call.box.remote.complete(job_id, lease, holder=_holder(call), result="not_found")
    with suppress(AlreadyCompleted):
        async with completing as (job, ctx):
            assert isinstance(job, InstagramScrape)
            await InstagramDailyScrapeProcessor(job, ctx).process_not_found()
            await fleet.record_answer(ctx.db, call.token.id, job.username, "not_found", error)
        return Receipt("recorded")
    return Receipt("repeated")


async def _handle_refusal(call: Call, handle: str, code: str) -> Release | None:
    """Rest the collector if it is the cause. None means that the job is to spend a try."""
    settings = call.settings.collectors
    seconds = settings.throttled_rest if code == "throttled" else settings.login_rest
    refusal = await fleet.record_refusal(call.db, call.token.id, handle)
    if refusal.cause == "handle":
        return None
    if refusal.cause == "collector":
        # Before the release, or this collector's own waiting poll could get the job again.
        await fleet.rest(call.db, call.token.id, seconds, code)
    # It grows, or a few urgent jobs that are always refused could take turns at the head for ever.
    delay = min(seconds * refusal.earlier_refusals**2, LONGEST_DELAY)
    return Release(delay, reason=code)


@routes.post("/api/collector/jobs/{id}/extend", scope="collector", audit=False, errors=(409,))
async def extend_lease(call: Call, id: Id, body: Held) -> Extension:
    """Start a lease's time afresh."""
    with _protocol_errors(id):
        seconds = call.settings.collectors.lease
        return Extension(
            await call.box.remote.extend(id, body.lease, holder=_holder(call), seconds=seconds)
        )


def parse_report(data: bytes, kind: type[T]) -> T:
    """Like `call.parse`, but accepts half a surrogate pair, as ends a bio cut in mid-emoji."""
    try:
        body = json.loads(data)
        try:
            return convert(body, kind)
        except UnicodeEncodeError:  # the half is in a key or a time, which msgspec reads as UTF-8
            return convert(json.loads(to_json(body)), kind)
    except ValidationError as error:
        raise Problem(422, str(error)) from None
    except (ValueError, RecursionError) as error:
        raise Problem(400, f"The body is not valid JSON: {error}") from None


def _holder(call: Call) -> str:
    return str(call.token.id)


@contextmanager
def _protocol_errors(job_id: int) -> Iterator[None]:
    try:
        yield
    except LeaseLost as error:
        raise Problem(
            409, f"This collector holds no such lease on job {job_id}. Drop the job."
        ) from error
    except BadResult as error:
        raise Problem(422, str(error)) from error
