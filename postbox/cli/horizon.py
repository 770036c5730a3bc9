"""Horizon's commands but `horizon` itself, and those of Laravel's that have nothing to do here."""

import click

from postbox.cli import queue_control, queue_failed, queue_jobs
from postbox.cli.listing import json_option, print_listing
from postbox.cli.queue_support import counted, force_option
from postbox.cli.support import ID, with_service
from postbox.queues.definition.checks import unknown
from postbox.service.running import Service

EXIT_STATUS = {"running": 0, "paused": 1, "inactive": 2}  # Horizon's


@click.command("horizon:status")
@with_service
async def status(service: Service) -> None:
    """Say whether workers are running, paused or inactive, and exit with 0, 1 or 2."""
    await _say_state(service, "Postbox", None)


@click.command("horizon:supervisor-status")
@click.argument("name")
@with_service
async def supervisor_status(service: Service, name: str) -> None:
    """horizon:status, for one supervisor."""
    await _say_state(service, f"Supervisor {name}", _queues_of(service, name))


@click.command("horizon:supervisors")
@json_option
@with_service
async def supervisors(service: Service, as_json: bool) -> None:
    """List the pools of every live worker, with each queue's running jobs and slots."""
    rows = []
    for process in await service.box.queues.processes():
        for pool in process.pools:
            in_words = [f"{queue.queue} {queue.running}/{queue.slots}" for queue in pool.queues]
            row = {
                "name": pool.name,
                "host": process.host,
                "pid": process.pid,
                "balance": pool.balance,
                "slots": pool.slots,
                "queues": pool.queues if as_json else in_words,
            }
            rows.append(row)
    print_listing(rows, as_json)


@click.command("horizon:pause")
@with_service
async def pause(service: Service) -> None:
    """The same as queue:pause --all."""
    await queue_control.set_paused(service, await service.box.queues.known(), paused=True)


@click.command("horizon:continue")
@with_service
async def resume(service: Service) -> None:
    """The same as queue:resume --all."""
    await queue_control.set_paused(service, await service.box.queues.known(), paused=False)


@click.command("horizon:pause-supervisor")
@click.argument("name")
@with_service
async def pause_supervisor(service: Service, name: str) -> None:
    """Pause a supervisor's queues."""
    await queue_control.set_paused(service, _queues_of(service, name), paused=True)


@click.command("horizon:continue-supervisor")
@click.argument("name")
@with_service
async def resume_supervisor(service: Service, name: str) -> None:
    """Resume a supervisor's queues."""
    await queue_control.set_paused(service, _queues_of(service, name), paused=False)


@click.command("horizon:forget")
@click.argument("ids", metavar="[ID...]", nargs=-1, type=ID)
@click.option("--all", "every", is_flag=True, help="Every failed job.")
@force_option
@with_service
async def forget(service: Service, ids: tuple[int, ...], every: bool, force: bool) -> None:
    """The same as queue:forget, or with --all as queue:flush."""
    if bool(ids) == every:
        raise click.UsageError("Give ids, or write --all.")
    if ids:
        await queue_failed.forget_jobs(service, ids)
    else:
        await queue_failed.delete_failed(service, 0, None, force)


def _queues_of(service: Service, name: str) -> list[str]:
    if name not in service.settings.supervisors:
        raise click.ClickException(unknown("supervisor", name, service.settings.supervisors))
    return list(service.settings.supervisors[name].queues)


async def _say_state(service: Service, subject: str, queues: list[str] | None) -> None:
    served = [
        q
        for q in await service.box.queues.status()
        if q.processes and (queues is None or q.name in queues)
    ]
    paused = sum(queue.paused for queue in served)
    state = "inactive"
    if served:
        state = "paused" if paused == len(served) else "running"
    some = f", with {counted(paused, 'queue')} paused" if 0 < paused < len(served) else ""
    click.echo(f"{subject} is {state}{some}.")
    raise click.exceptions.Exit(EXIT_STATUS[state])


def _alias(name: str, command: click.Command) -> click.Command:
    return click.Command(
        name,
        callback=command.callback,
        params=[*command.params],
        help=f"The same as {command.name}.",
    )


def _needless(name: str, why: str) -> click.Command:
    """It succeeds, so that a script from a Laravel deployment goes on."""
    return click.Command(
        name,
        callback=lambda: click.echo(f"Postbox needs no {name}. {why}"),
        help=f"Not needed. {why}",
        hidden=True,
        context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    )


terminate = _alias("horizon:terminate", queue_control.restart)
list_workers = _alias("horizon:list", queue_control.workers)
clear = _alias("horizon:clear", queue_jobs.clear)

MIGRATE = "`postbox migrate` creates every table."
SCHEDULER = (
    "`postbox serve`, `horizon` and `queue:work` run the schedules, "
    "each tick once across all hosts."
)
table = _needless("queue:table", MIGRATE)
failed_table = _needless("queue:failed-table", MIGRATE)
batches_table = _needless("queue:batches-table", MIGRATE)
install = _needless(
    "horizon:install",
    f"{MIGRATE} Supervisors are [supervisors.NAME] tables in config.toml, "
    "and one settings file for each environment, "
    "chosen with --config, takes the place of Horizon's environments.",
)
snapshot = _needless("horizon:snapshot", "Workers record the figures for the charts as they go.")
purge = _needless(
    "horizon:purge",
    "A dead worker's jobs are taken back by the others, after worker.lease seconds.",
)
prune_batches = _needless(
    "queue:prune-batches", "Finished batches and chains go after worker.history_days."
)
schedule_run = _needless("schedule:run", SCHEDULER)
schedule_work = _needless("schedule:work", SCHEDULER)
