"""pipeline:run."""

from datetime import date, datetime, timedelta

import anyio
import click
from rich.console import Console
from rich.progress import Progress as Bar

from postbox.cli.support import with_service
from postbox.handlers.pipeline.jobs.run import (
    Progress,
    describe_backlog,
    failures,
    progress,
    resume_run,
    start_backlog,
    start_run,
)
from postbox.handlers.pipeline.store.publishing import days_owed, days_since
from postbox.service.running import Service


@click.command("pipeline:run")
@click.option(
    "--date",
    "given",
    type=click.DateTime(["%Y-%m-%d"]),
    help="The day, in UTC. By default yesterday, and the days that are missing or outdated.",
)
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d"]),
    help="Also work out again every day from this one on.",
)
@click.option(
    "--resume", is_flag=True, help="Go on with the day's failed run, instead of starting afresh."
)
@click.option("--wait/--no-wait", default=True, help="Show progress until the run ends.")
@with_service
async def run_pipeline(
    service: Service, given: datetime | None, since: datetime | None, resume: bool, wait: bool
) -> None:
    """Work out a day's scores, rollups, leaderboards and trends."""
    today = (await service.now()).date()
    day = given.date() if given else today - timedelta(days=1)
    if day > today:
        raise click.ClickException(f"{day} has not begun yet.")
    if since and resume:
        raise click.UsageError("--since starts afresh, so it does not go with --resume.")
    if since and since.date() > day:
        raise click.UsageError(f"--since must not be after {day}.")
    flow_id = await (
        resume_run(service.box, day) if resume else start_run(service.box, service.settings, day)
    )
    if flow_id is None:
        raise click.ClickException(
            f"There is no failed run for {day}. Leave out --resume to start one."
        )
    click.echo(
        f"The run for {day} is chain {flow_id}. "
        "It goes on in `postbox serve`, with or without this command."
    )
    earlier: list[date] = []
    if since:
        earlier = await days_since(service.db, since.date(), before=day)
    elif not given and not resume:
        earlier = await days_owed(service.db, before=day)
    if earlier:
        click.echo(describe_backlog(earlier))
    runs = {day: flow_id} | await start_backlog(service.box, service.settings, earlier)
    if not any("pipeline" in process.queues for process in await service.box.queues.processes()):
        click.echo(
            "No process works the pipeline queue now. The run waits until `postbox serve` starts.",
            err=True,
        )
    if wait:
        jobs = [await _wait_for(service, run_day, run_id) for run_day, run_id in runs.items()]
        click.echo(f"Finished {sum(jobs)} jobs.")


async def _wait_for(service: Service, day: date, flow_id: int) -> int:
    """Follow a run to its end, and return how many jobs it had."""
    ended = await _follow(service, day, flow_id)
    if failed := await failures(service.box, ended):
        raise click.ClickException(
            f"{failed[0].name} (job {failed[0].id}) failed: {failed[0].error}."
            f" Go on with `postbox pipeline:run --date {day} --resume`."
        )
    if ended.state != "succeeded":
        raise click.ClickException(f"The run for {day} has ended as {ended.state}.")
    return ended.total


async def _follow(service: Service, day: date, flow_id: int) -> Progress:
    console = Console(stderr=True)
    with Bar(console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"Pipeline {day}")
        while found := await progress(service.box, flow_id):
            bar.update(task, completed=found.done, total=found.total)
            if found.has_ended:
                return found
            await anyio.sleep(0.2)
    raise click.ClickException(f"Chain {flow_id} has been removed.")
