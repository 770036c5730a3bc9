"""Looking at queues and workers, and steering them."""

from collections.abc import Sequence

import click
from msgspec.structs import asdict

from postbox.cli.listing import json_option, print_listing
from postbox.cli.queue_support import counted, queue_names, warn_of_unknown
from postbox.cli.support import audit, with_service
from postbox.queues.admin.queues import QueueStatus
from postbox.service.running import Service

queues_argument = click.argument("queues", metavar="[QUEUE,...]", nargs=-1, callback=queue_names)
all_option = click.option("--all", "every", is_flag=True, help="Every known queue.")


@click.command("queue:status")
@json_option
@with_service
async def status(service: Service, as_json: bool) -> None:
    """Show each queue's jobs, wait and slots.

    A count with ~ is an estimate, made when there are very many.
    """
    queues = await service.box.queues.status()
    print_listing(queues if as_json else map(_for_people, queues), as_json)


@click.command("queue:monitor")
@queues_argument
@click.option(
    "--max",
    "most",
    type=click.IntRange(1),
    default=1_000,
    show_default=True,
    help="The size that alerts.",
)
@json_option
@with_service
async def monitor(service: Service, queues: list[str], most: int, as_json: bool) -> None:
    """Show the size of these queues, or of all, and exit with 1 if one has reached --max.

    For cron and probes.
    """
    found = {queue.name: queue for queue in await service.box.queues.status()}
    warn_of_unknown(queues, list(found))
    rows = []
    for queue in (found.get(name) or QueueStatus(name) for name in queues or found):
        size = queue.ready + queue.scheduled + queue.waiting + queue.running
        verdict = "ALERT" if size >= most else "OK"
        rows.append(
            {"queue": queue.name, "size": size, "estimated": queue.estimated, "status": verdict}
        )
    print_listing(rows, as_json)
    raise click.exceptions.Exit(int(any(row["status"] == "ALERT" for row in rows)))


@click.command("queue:workers")
@json_option
@with_service
async def workers(service: Service, as_json: bool) -> None:
    """List the live worker processes of every host."""
    processes = await service.box.queues.processes()
    rows = [
        asdict(process) | {"slots": process.slots, "running": process.running}
        for process in processes
    ]
    print_listing(
        rows, as_json, ("host", "pid", "started_at", "slots", "running", "stopping", "queues")
    )


@click.command("queue:pause")
@queues_argument
@all_option
@with_service
async def pause(service: Service, queues: list[str], every: bool) -> None:
    """Start no more jobs from these queues, on any host, until they are resumed.

    Running jobs go on.
    """
    await set_paused(service, await _chosen(service, queues, every), paused=True)


@click.command("queue:resume")
@queues_argument
@all_option
@with_service
async def resume(service: Service, queues: list[str], every: bool) -> None:
    """Undo queue:pause."""
    await set_paused(service, await _chosen(service, queues, every), paused=False)


@click.command("queue:resize")
@click.argument("queue")
@click.argument("slots", type=click.IntRange(1, 2**31 - 1), required=False)
@click.option("--reset", is_flag=True, help="Go back to the configured number.")
@with_service
async def resize(service: Service, queue: str, slots: int | None, reset: bool) -> None:
    """Set a queue's SLOTS in each process, now and after restarts.

    In a shared pool, that is the most it gets.
    """
    if (slots is None) != reset:
        raise click.UsageError("Give either SLOTS or --reset.")
    warn_of_unknown([queue], await service.box.queues.known())
    await service.box.queues.resize(queue, slots)
    await audit(service, queue=queue, slots=slots)
    size = counted(slots, "slot") if slots else "its configured slots"
    click.echo(f"Queue {queue} has {size} in each process.")


@click.command("queue:restart")
@with_service
async def restart(service: Service) -> None:
    """Have every worker exit once its running jobs have finished.

    Your process manager starts the new code.
    """
    asked = await service.box.queues.restart()
    await audit(service, workers=asked)
    click.echo(f"Asked {counted(asked, 'worker')} to exit after the running jobs.")


async def set_paused(service: Service, queues: Sequence[str], *, paused: bool) -> None:
    for queue in queues:
        await (service.box.queues.pause if paused else service.box.queues.resume)(queue)
    await audit(service, queues=queues)
    click.echo(f"{'Paused' if paused else 'Resumed'} {', '.join(queues)}.")


async def _chosen(service: Service, queues: list[str], every: bool) -> list[str]:
    if bool(queues) == every:
        raise click.UsageError("Name the queues, or write --all.")
    known = await service.box.queues.known()
    warn_of_unknown(queues, known)
    return queues or known


def _for_people(queue: QueueStatus) -> dict[str, object]:
    def count(number: int) -> str:
        return f"{'~' if queue.estimated and number else ''}{number:,}"

    return {
        "queue": queue.name,
        **{state: count(getattr(queue, state)) for state in ("ready", "scheduled", "waiting")},
        "running": queue.running,
        "slots": queue.slots,
        "oldest": _span(queue.oldest_age),
        "wait": _span(queue.expected_wait),
        "note": _note(queue),
    }


def _note(queue: QueueStatus) -> str | None:
    if queue.paused:
        return "paused"
    return "no worker" if queue.ready and not queue.processes else None


def _span(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    units = (("d", 86_400), ("h", 3_600), ("min", 60))
    unit, size = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds / size:.0f} {unit}"
