"""pipeline:run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from postbox.cli.support import with_creators

if TYPE_CHECKING:
    from datetime import datetime

    from postbox.handlers.pipeline.run import Progress
    from postbox.service import Service


@click.command("pipeline:run")
@click.option(
    "--date",
    "given",
    type=click.DateTime(["%Y-%m-%d"]),
    help="The day, in UTC. By default yesterday.",
)
@click.option(
    "--resume", is_flag=True, help="Go on with the day's failed run, instead of starting afresh."
)
@click.option("--wait/--no-wait", default=True, help="Show progress until the run ends.")
@with_creators
async def run_pipeline(service: Service, given: datetime | None, resume: bool, wait: bool) -> None:
    """Work out a day's scores, rollups, leaderboards and trends."""
    from datetime import timedelta

    from postbox.handlers.pipeline.run import failures, resume_run, start_run

    today = (await service.now()).date()
    day = given.date() if given else today - timedelta(days=1)
    if day > today:
        raise click.ClickException(f"{day} has not begun yet.")
    flow_id = await (
        resume_run(service.box, day) if resume else start_run(service.box, service.settings, day)
    )
    if flow_id is None:
        raise click.ClickException(
            f"There is no failed run for {day}. Leave out --resume to start one."
        )
    click.echo(
        f"The run for {day} is chain {flow_id}. It goes on in `postbox serve`, with or without this command."
    )
    if not any("pipeline" in process.queues for process in await service.box.queues.processes()):
        click.echo(
            "No process works the pipeline queue now. The run waits until `postbox serve` starts.",
            err=True,
        )
    if not wait:
        return
    ended = await _follow(service, flow_id)
    if failed := await failures(service.box, ended):
        raise click.ClickException(
            f"{failed[0].name} (job {failed[0].id}) failed: {failed[0].error}."
            f" Go on with `postbox pipeline:run --date {day} --resume`."
        )
    if ended.state != "succeeded":
        raise click.ClickException(f"The run has ended as {ended.state}.")
    click.echo(f"Finished {ended.total} jobs.")


async def _follow(service: Service, flow_id: int) -> Progress:
    import anyio
    from rich.console import Console
    from rich.progress import Progress as Bar

    from postbox.handlers.pipeline.run import progress

    console = Console(stderr=True)
    with Bar(console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("Pipeline")
        while found := await progress(service.db, flow_id):
            bar.update(task, completed=found.done, total=found.total)
            if found.has_ended:
                return found
            await anyio.sleep(0.2)
    raise click.ClickException(f"Chain {flow_id} has been removed.")
