"""Jobs, chains and batches: why they wait, and cancelling or clearing them."""

from contextlib import suppress

import click
import msgspec

from postbox.cli.queue_support import (
    confirm,
    confirmed,
    connection_argument,
    counted,
    force_option,
    one_line,
    queue_names,
    refuse,
    warn_of_unknown,
)
from postbox.cli.support import ID, audit, with_service
from postbox.queues.admin.flows import FlowInfo
from postbox.queues.admin.jobs import LIVE, JobFilter, JobInfo
from postbox.queues.errors import UnknownId
from postbox.service.running import Service

SHOWN_MEMBERS = 10


@click.command("queue:why")
@click.argument("subject", metavar="ID", type=ID)
@with_service
async def why(service: Service, subject: int) -> None:
    """Say why a job is not running. For a chain or batch, say it of the members that are next."""
    jobs = service.box.jobs
    found = await _find(service, subject)
    if isinstance(found, JobInfo):
        members = [found]
    else:
        ended = f"{found.succeeded:,} of {found.total:,} succeeded, {found.failed:,} failed"
        click.echo(f"{found.kind.capitalize()} {found.id} ({found.state}): {ended}")
        current = JobFilter(flow=found.id, states=["scheduled", "ready", "running", "failed"])
        members = await jobs.find(current, limit=SHOWN_MEMBERS)
    for job in members:
        reason = job.error if job.finished_at and job.error else await jobs.why(job.id)
        click.echo(one_line(f"Job {job.id} ({job.name}, {job.state}): {reason}"))


@click.command("queue:show")
@click.argument("subject", metavar="ID", type=ID)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_service
async def show(service: Service, subject: int, as_json: bool) -> None:
    """Show a job with the traceback of each failure, or a chain or batch with its counts."""
    fields = msgspec.to_builtins(await _find(service, subject))
    failures = await service.box.jobs.attempts(subject)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(fields | {"failures": failures})))
        return
    for name, value in fields.items():
        if value is not None:
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            click.echo(one_line(f"{name:15} {text}"))
    for failure in failures:
        click.secho(
            f"\nTry {failure.attempt} failed at {failure.failed_at:%Y-%m-%d %H:%M:%S}Z", bold=True
        )
        click.echo("\n".join(map(one_line, (failure.traceback or failure.error).splitlines())))


@click.command("queue:cancel")
@click.argument("ids", metavar="[ID...]", nargs=-1, type=ID)
@click.option("--queue", help="Every unfinished job of this queue.")
@click.option("--name", help="Every unfinished job of this name.")
@click.option("--tag", help="Every unfinished job with this tag.")
@force_option
@with_service
async def cancel(
    service: Service,
    ids: tuple[int, ...],
    queue: str | None,
    name: str | None,
    tag: str | None,
    force: bool,
) -> None:
    """Cancel jobs, chains or batches.

    Running jobs are interrupted. queue:retry ID brings a job back.
    """
    if bool(ids) == bool(queue or name or tag):
        raise click.UsageError("Give either ids, or any of --queue, --name and --tag.")
    if ids:
        subjects = [await _find(service, subject) for subject in ids]
        await _cancel_each(service, subjects, force)
        return
    live = JobFilter(states=LIVE, queue=queue, name=name, tag=tag)
    cancelled = 0
    for matching in await confirmed(service, [live], "Cancel {}?", force):
        cancelled = len(await service.box.jobs.cancel(matching))
    await audit(service, queue=queue, name=name, tag=tag, cancelled=cancelled)
    click.echo(f"Cancelled {counted(cancelled)}.")


@click.command("queue:clear")
@connection_argument
@click.option(
    "--queue",
    "queues",
    metavar="A,B",
    multiple=True,
    default=["default"],
    callback=queue_names,
    help="Default: default.",
)
@force_option
@with_service
async def clear(service: Service, queues: list[str], force: bool) -> None:
    """Delete a queue's jobs, delayed ones too. Running and failed jobs stay."""
    warn_of_unknown(queues, await service.box.queues.known())
    filters = [JobFilter(states=["waiting", "scheduled", "ready"], queue=queue) for queue in queues]
    names = ", ".join(queues)
    deleted = 0
    for matching in await confirmed(service, filters, f"Delete {{}} from {names}?", force):
        deleted += len(await service.box.jobs.delete(matching))
    await audit(service, queues=queues, deleted=deleted)
    click.echo(f"Deleted {counted(deleted)} from {names}.")


async def _find(service: Service, subject: int) -> JobInfo | FlowInfo:
    with suppress(UnknownId):
        return await service.box.flows.get(subject)
    return await service.box.jobs.get(subject)


async def _cancel_each(service: Service, subjects: list[JobInfo | FlowInfo], force: bool) -> None:
    box = service.box
    problems = []
    for flow in subjects:
        if not (force or isinstance(flow, JobInfo) or flow.finished_at):
            left = flow.total - flow.succeeded - flow.failed - flow.cancelled
            confirm(f"Cancel {flow.kind} {flow.id}, with {counted(left, 'unfinished member')}?")
    for subject in subjects:
        if isinstance(subject, JobInfo):
            kind = "job"
            cancelled = bool(await box.jobs.cancel(JobFilter(ids=[subject.id])))
        else:
            kind = subject.kind
            cancelled = await box.flows.cancel(subject.id)
        if cancelled:
            await audit(service, id=subject.id)
            click.echo(f"Cancelled {kind} {subject.id}.")
        else:
            problems.append(f"{kind.capitalize()} {subject.id} has already ended.")
    refuse(problems)
