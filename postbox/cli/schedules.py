"""Listing schedules, and steering them."""

from datetime import UTC

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import audit, with_service
from postbox.queues.admin.schedules import ScheduleInfo
from postbox.service.running import Service


@click.command("schedule:list")
@json_option
@with_service
async def list_schedules(service: Service, as_json: bool) -> None:
    """List the schedules with their next and last times.

    It has those that workers follow, and any that are new in this folder.
    """
    now = await service.now()
    schedules = {
        name: ScheduleInfo(
            name=name,
            job=its.job or name,
            cron=its.cron,
            timezone=its.timezone,
            enabled=its.enabled,
            paused=False,
            next_at=its.next_after(now).astimezone(UTC) if its.enabled else None,
            last_at=None,
            last_job=None,
            declared=True,
        )
        for name, its in service.box.registry.schedules.items()
    }
    for recorded in await service.box.schedules.list():
        here = schedules.get(recorded.name, recorded)
        if (here.cron, here.timezone, here.enabled) != (
            recorded.cron,
            recorded.timezone,
            recorded.enabled,
        ):
            click.echo(
                f"{here.name} differs in this folder, which counts once a worker starts from it.",
                err=True,
            )
        schedules[recorded.name] = recorded
    columns = ("name", "cron", "timezone", "enabled", "paused", "next_at", "last_at")
    print_listing([schedules[name] for name in sorted(schedules)], as_json, columns)


@click.command("schedule:trigger")
@click.argument("name")
@with_service
async def trigger(service: Service, name: str) -> None:
    """Queue a schedule's job now, and print its id. The next tick stays as it is."""
    job_id = await service.box.schedules.run_now(name)
    await audit(service, schedule=name, id=job_id)
    click.echo(job_id)


@click.command("schedule:pause")
@click.argument("name")
@with_service
async def pause(service: Service, name: str) -> None:
    """Stop a schedule on every host, until schedule:resume."""
    await service.box.schedules.pause(name)
    await audit(service, schedule=name)
    click.echo(f"Paused schedule {name}.")


@click.command("schedule:resume")
@click.argument("name")
@with_service
async def resume(service: Service, name: str) -> None:
    """Undo schedule:pause. If ticks were missed, one job is queued for them all."""
    await service.box.schedules.pause(name, paused=False)
    await audit(service, schedule=name)
    click.echo(f"Resumed schedule {name}.")
