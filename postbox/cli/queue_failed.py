"""Failed jobs: listing, retrying and removing them."""

from datetime import timedelta

import click
from msgspec.structs import replace

from postbox.cli.listing import json_option, print_listing
from postbox.cli.queue_support import confirmed, counted, force_option, refuse
from postbox.cli.support import ID, audit, with_service
from postbox.queues.admin.jobs import JobFilter, Retried
from postbox.queues.errors import UnknownId
from postbox.service.running import Service

HOURS = click.FloatRange(0, 876_000)
queue_option = click.option("--queue", help="Only this queue's.")
name_option = click.option("--name", help="Only jobs of this name.")


def _ranges(
    _context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> list[tuple[int, int]]:
    ranges = []
    for text in given:
        first, _, last = text.partition("-")
        if not (first.isdecimal() and last.isdecimal()) or int(first) > int(last):
            raise click.BadParameter(f"{text} is not a range of ids, such as 1-5")
        ranges.append((ID(first, parameter), ID(last, parameter)))
    return ranges


@click.command("queue:failed")
@queue_option
@name_option
@click.option("--limit", type=ID, metavar="N", help="Only the newest N.")
@json_option
@with_service
async def failed(
    service: Service, queue: str | None, name: str | None, limit: int | None, as_json: bool
) -> None:
    """List the jobs that have failed for good, newest first. queue:show gives one's tracebacks."""
    jobs = await service.box.jobs.find(
        JobFilter(states=["failed"], queue=queue, name=name), limit=limit or 2**62
    )
    if not as_json:
        for job in jobs:
            job.error = job.error and job.error[:120]
    print_listing(jobs, as_json, ("id", "name", "queue", "attempts", "finished_at", "error"))


@click.command("queue:retry")
@click.argument("words", metavar="[ID...|all]", nargs=-1)
@queue_option
@name_option
@click.option(
    "--range",
    "ranges",
    metavar="1-5",
    multiple=True,
    callback=_ranges,
    help="The failed jobs in a range.",
)
@with_service
async def retry(
    service: Service,
    words: tuple[str, ...],
    queue: str | None,
    name: str | None,
    ranges: list[tuple[int, int]],
) -> None:
    """Queue failed jobs again, with their ids and all their tries.

    An ID may also be a cancelled job's.
    """
    if not (words or ranges or queue or name):
        raise click.UsageError("Give ids, all, --queue, --name or --range.")
    ids = list(dict.fromkeys(ID(word) for word in words if word != "all"))
    every = JobFilter(states=["failed"], queue=queue, name=name)
    filters = [replace(every, ids=ids, states=None)] if ids else []
    filters += [replace(every, first_id=first, last_id=last) for first, last in ranges]
    if "all" in words or not filters:
        filters.append(every)
    results = [await service.box.jobs.retry(matching) for matching in filters]
    seen = {job for result in results for job in (*result.ids, *result.conflicts)}
    await _report(
        service, results, [await _not_retried(service, job) for job in ids if job not in seen]
    )


@click.command("queue:retry-batch")
@click.argument("ids", metavar="ID...", nargs=-1, required=True, type=ID)
@with_service
async def retry_batch(service: Service, ids: tuple[int, ...]) -> None:
    """Retry the failed members of a batch or chain, and revive those that they cancelled."""
    for flow in ids:
        await service.box.flows.get(flow)
    await _report(service, [await service.box.flows.retry(flow) for flow in ids], [])


@click.command("queue:forget")
@click.argument("ids", metavar="ID...", nargs=-1, required=True, type=ID)
@click.option("--force", "-f", is_flag=True, expose_value=False, hidden=True)
@with_service
async def forget(service: Service, ids: tuple[int, ...]) -> None:
    """Delete these failed jobs."""
    await forget_jobs(service, ids)


@click.command("queue:flush")
@click.option(
    "--hours",
    type=HOURS,
    default=0,
    metavar="N",
    help="Only those that failed more than N hours ago.",
)
@queue_option
@force_option
@with_service
async def flush(service: Service, hours: float, queue: str | None, force: bool) -> None:
    """Delete all failed jobs."""
    await delete_failed(service, hours, queue, force)


@click.command("queue:prune-failed")
@click.option(
    "--hours",
    type=HOURS,
    default=24,
    metavar="N",
    help="Keep the last N hours' failures. Default: 24.",
)
@queue_option
@force_option
@with_service
async def prune_failed(service: Service, hours: float, queue: str | None, force: bool) -> None:
    """Delete old failed jobs."""
    await delete_failed(service, hours, queue, force)


async def forget_jobs(service: Service, ids: tuple[int, ...]) -> None:
    for job in [await service.box.jobs.get(job_id) for job_id in ids]:
        if job.state != "failed":
            raise click.ClickException(
                f"Job {job.id} has not failed: its state is {job.state}. Nothing was deleted."
            )
    deleted = await service.box.jobs.delete(JobFilter(ids=ids, states=["failed"]))
    await audit(service, ids=deleted)
    click.echo(f"Deleted {counted(len(deleted), 'failed job')}.")


async def delete_failed(service: Service, hours: float, queue: str | None, force: bool) -> None:
    before = await service.now() - timedelta(hours=hours)
    old = JobFilter(states=["failed"], queue=queue, finished_before=before)
    deleted = 0
    for matching in await confirmed(service, [old], "Delete {} that failed?", force):
        deleted = len(await service.box.jobs.delete(matching))
    await audit(service, hours=hours, queue=queue, deleted=deleted)
    click.echo(f"Deleted {counted(deleted, 'failed job')}.")


async def _not_retried(service: Service, job_id: int) -> str:
    try:
        job = await service.box.jobs.get(job_id)
    except UnknownId as error:
        return str(error)
    if job.state == "cancelled" and job.flow:
        return f"Job {job_id} was cancelled by flow {job.flow}: retry the member that failed."
    return (
        f"Job {job_id} was not retried: it is {job.name} on queue {job.queue}, "
        f"and its state is {job.state}."
    )


async def _report(service: Service, results: list[Retried], problems: list[str]) -> None:
    retried = sum(len(result.ids) for result in results)
    await audit(service, retried=retried)
    click.echo(f"Queued {counted(retried)} again.")
    conflicts = {job: holder for result in results for job, holder in result.conflicts.items()}
    left = [
        f"Job {job} was left, as job {holder} holds its unique key."
        for job, holder in conflicts.items()
    ]
    refuse(problems + left)
