"""dispatch and job:list."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from postbox.cli.listing import json_option, print_listing
from postbox.cli.queue_support import warn_of_unknown
from postbox.cli.settings import load_settings
from postbox.cli.support import run
from postbox.config import Settings
from postbox.config.composing import without_built_in
from postbox.queues.definition.registry import Registry
from postbox.queues.dispatch.arguments import MAX_BYTES
from postbox.queues.errors import DispatchError
from postbox.queues.job import Job
from postbox.service.inventory import take_inventory
from postbox.service.running import open_service
from postbox.spelling import nearest


@click.command("dispatch")
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--queue", help="A queue other than the job's own.")
@click.option("--delay", type=float, metavar="SECONDS", help="Run it no sooner than this from now.")
@click.option("--priority", type=int, help="Higher runs first.")
def dispatch(name: str, arguments: str, **options: Any) -> None:
    """Queue the job NAME, and print its id.

    JSON holds its arguments; - reads them from standard input.
    """
    text = sys.stdin.buffer.read(2 * MAX_BYTES + 1) if arguments == "-" else arguments
    if len(text) > 2 * MAX_BYTES:
        raise click.ClickException("Job arguments are limited to 1 MiB.")

    async def queue() -> int:
        async with open_service(_enough_for(name, load_settings())) as service:
            job = _build(service.box.registry, name, text)
            if options["queue"] and options["queue"] not in service.box.registry.queues:
                warn_of_unknown([options["queue"]], await service.box.queues.known())
            return await service.box.dispatch(
                job, **{key: value for key, value in options.items() if value is not None}
            )

    click.echo(run(queue()))


@click.command("job:list")
@json_option
def list_jobs(as_json: bool) -> None:
    """List the known jobs, with their effective settings. Times are in seconds."""
    print_listing(take_inventory(load_settings()).registry().describe(), as_json)


def _enough_for(name: str, settings: Settings) -> Settings:
    """Leaves the built-in app out for your own job: its import takes a quarter of the time."""
    plain = replace(without_built_in(settings), limits={}, schedules={})
    is_own = any(job.__jobspec__.name == name for job in take_inventory(plain).jobs)
    return plain if is_own else settings


def _build(registry: Registry, name: str, text: str | bytes) -> Job:
    try:
        return registry.build(name, text)
    except DispatchError as error:
        if name not in registry.by_any_name and not nearest(name, registry.specs):
            raise click.ClickException(
                f"{error} A job is a Job class with a handle method, "
                "in a module that `jobs` in the settings names."
            ) from None
        if "JSON is malformed" not in str(error):
            raise
        raise click.ClickException(
            f"{error}. Quote it for the shell, as in '{{\"user_id\": 1}}'."
        ) from None
