"""queue:work and horizon: the commands that run jobs."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from postbox.cli.queue_support import connection_argument, queue_names
from postbox.cli.support import stop_on_signals, with_service
from postbox.queues.box import Postbox
from postbox.queues.definition.checks import unknown
from postbox.queues.events import Event
from postbox.queues.options import Group, QueueDefaults, WorkOptions
from postbox.service.running import Service
from postbox.spelling import nearest

OUT_OF_MEMORY = 12  # Laravel's exit status
SHORTEST_SLEEP = 0.05
SECONDS = click.FloatRange(0, 10**9)
COUNT = click.IntRange(0, 2**31 - 1)


def _steps(
    _context: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[float, ...] | None:
    return None if text is None else tuple(SECONDS(step, parameter) for step in text.split(","))


quiet_option = click.option(
    "--quiet", "-q", is_flag=True, help="Print nothing but warnings and errors."
)
WORKER_OPTIONS = (
    connection_argument,
    click.option(
        "--queue",
        "queues",
        metavar="A,B",
        multiple=True,
        callback=queue_names,
        help="Only these queues, in strict order. Without it: every known queue, "
        "as the settings arrange them.",
    ),
    click.option(
        "--concurrency",
        type=click.IntRange(1, 2**31 - 1),
        metavar="N",
        help="Jobs at once, in all.",
    ),
    click.option("--tries", type=COUNT, metavar="N", help="For jobs that set none. 0 is no bound."),
    click.option(
        "--timeout", type=SECONDS, metavar="SECONDS", help="For jobs that set none. 0 is no bound."
    ),
    click.option(
        "--backoff", metavar="SECONDS,...", callback=_steps, help="For jobs that set none."
    ),
    click.option(
        "--sleep",
        type=SECONDS,
        metavar="SECONDS",
        help="Between looks at idle queues. A new job wakes it at once.",
    ),
    click.option(
        "--memory",
        type=COUNT,
        metavar="MB",
        help="Stop, with status 12, once it has used more than this.",
    ),
    click.option("--name", help="The name of its pool in listings."),
    click.option("--no-schedule", is_flag=True, help="Leave the schedules to other processes."),
    quiet_option,
    click.option(
        "--daemon",
        "--force",
        is_flag=True,
        expose_value=False,
        help="Accepted, and without effect.",
    ),
)


def worker_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(WORKER_OPTIONS):
        command = option(command)
    return command


@click.command("queue:work")
@worker_options
@click.option("--once", is_flag=True, help="Run one job, if one is due, and stop.")
@click.option("--stop-when-empty", is_flag=True, help="Stop once no job is due.")
@click.option("--max-jobs", type=COUNT, metavar="N", help="Stop after this many jobs.")
@click.option(
    "--max-time", type=SECONDS, metavar="SECONDS", help="Take no more jobs after this long."
)
@with_service
async def work(
    service: Service, once: bool, stop_when_empty: bool, quiet: bool, **flags: Any
) -> None:
    """Run jobs, without HTTP.

    On SIGTERM or Ctrl-C, running jobs get worker.grace seconds to finish.
    """
    if flags["queues"]:
        _log_near_misses(flags["queues"], await service.box.queues.known())
    configured = service.inventory.work_options()
    brief = once or stop_when_empty
    options = replace(
        configured,
        poll=configured.poll if flags["sleep"] is None else max(flags["sleep"], SHORTEST_SLEEP),
        schedules=not (brief or flags["no_schedule"]),
        until_empty=brief,
        max_jobs=1 if once else flags["max_jobs"] or None,
        max_time=flags["max_time"] or None,
        max_memory=flags["memory"] or None,
    )
    defaults = QueueDefaults(
        tries=flags["tries"], timeout=flags["timeout"], backoff=flags["backoff"]
    )
    await _work(
        service,
        _groups(service, flags["queues"], flags["concurrency"], flags["name"], defaults),
        options,
        quiet,
    )


@click.command("horizon")
@click.option("--environment", "--env", hidden=True)
@quiet_option
def horizon(environment: str | None, quiet: bool) -> None:
    """Run the settings' supervisors, every other known queue and the scheduler, without HTTP."""
    if environment:
        raise click.UsageError(
            f"Each environment has a settings file of its own: write --config {environment}.toml."
        )

    @with_service
    async def supervise(service: Service) -> None:
        inventory = service.inventory
        await _work(
            service, inventory.groups(service.box.registry.queues), inventory.work_options(), quiet
        )

    supervise()


def _log_near_misses(queues: list[str], known: list[str]) -> None:
    """Any other new name is how a queue gets its first worker."""
    for queue in queues:
        if queue not in known and nearest(queue, known):
            logging.getLogger("postbox").warning(unknown("queue", queue, known))


def _groups(
    service: Service,
    queues: list[str],
    concurrency: int | None,
    name: str | None,
    defaults: QueueDefaults,
) -> list[Group]:
    known = service.box.registry.queues
    configured = service.inventory.groups(dict.fromkeys([*known, *queues]))
    if queues:
        # The smallest, since a queue may have been given few slots to protect something.
        slots = min(
            group.maximum or group.concurrency
            for group in configured
            if {*group.queues} & {*queues}
        )
        return [Group(queues, concurrency or slots, "strict", defaults=defaults, name=name)]
    if concurrency:
        return [Group(known, concurrency, defaults=defaults, name=name)]
    return [replace(group, defaults=defaults, name=name or group.name) for group in configured]


async def _work(service: Service, groups: list[Group], options: WorkOptions, quiet: bool) -> None:
    log = logging.getLogger("postbox")
    stop = stop_on_signals()
    if quiet:
        logging.getLogger().setLevel(max(logging.WARNING, logging.getLogger().level))
    else:
        _print_outcomes(service.box)
    async with service.lifespan():
        gc.freeze()  # the collector need never walk the modules again
        log.info("Working on %s", ", ".join(queue for group in groups for queue in group.queues))
        ending = await service.work(stop, groups, options)
    log.info("Stopped", extra={"reason": ending})
    if ending == "max_memory":
        raise click.exceptions.Exit(OUT_OF_MEMORY)


def _print_outcomes(box: Postbox) -> None:
    """A line for each job, written together with the others of its turn of the loop."""
    lines: list[str] = []

    async def tell(event: Event) -> None:
        lines.append(f"{event.job.__jobspec__.name} {event.id} {event.name}")
        if len(lines) == 1:
            await asyncio.sleep(0)
            stamp = time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime())
            text = "\n".join(f"{stamp}  {line}" for line in lines)
            lines.clear()
            click.echo(text)

    for outcome in ("succeeded", "retrying", "failed"):
        box.on(outcome, tell)
