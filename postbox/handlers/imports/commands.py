"""Commands that import channels and profiles, and show what became of them."""

import json
import os.path
from typing import Any

import anyio
import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, with_service
from postbox.handlers import platforms, unconfigured
from postbox.handlers.imports.files.reading import (
    MAX_BYTES,
    ImportList,
    combine,
    read_file,
    read_urls,
)
from postbox.handlers.imports.jobs import start_import
from postbox.handlers.imports.store import reports
from postbox.handlers.imports.store.reports import ImportRun
from postbox.handlers.platforms import PlatformName
from postbox.service.running import Service

FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods")
ITEM_COLUMNS = ("row", "text", "state", "profile_id", "reason")
PATIENCE_SECONDS = 15
POLL_SECONDS = 0.2


@click.command("import")
@click.argument("sources", metavar="FILE|URL...", nargs=-1, required=True)
@click.option("--platform", type=click.Choice(platforms.NAMES), help="Whose a bare @name is.")
@click.option("--workspace", type=ID, help="Where the watchers go.  [default: 1]")
@click.option(
    "--watcher", type=ID, help="Link everything to this watcher, instead of one for each profile."
)
@click.option(
    "--dry-run", is_flag=True, help="Show what would be imported, and its cost. Needs no database."
)
@click.option("--wait/--no-wait", default=True, help="Follow the import, or only print its id.")
@json_option
def import_profiles(
    sources: tuple[str, ...], platform: PlatformName | None, dry_run: bool, **options: Any
) -> None:
    """Import channels and profiles.

    A file may be a plain list, CSV or Excel, and - is standard input.
    """
    found = _read(sources, platform)
    if dry_run:
        _preview(found, options["as_json"])
    else:
        found.require_items()
        _start(found=found, source=" ".join(sources), **options)


@click.command("import:list")
@json_option
@with_service
async def list_imports(service: Service, as_json: bool) -> None:
    """List imports, newest first."""
    print_listing(
        await reports.list_runs(service.db),
        as_json,
        ("id", "state", "total", "done", "failed", "skipped", "source"),
    )


@click.command("import:show")
@click.argument("run_id", metavar="ID", type=ID)
@click.option(
    "--state", type=click.Choice(["pending", "done", "failed", "skipped"]), help="Only these items."
)
@json_option
@with_service
async def show_import(service: Service, run_id: int, state: Any, as_json: bool) -> None:
    """List what became of each row of an import."""
    print_listing(await reports.list_items(service.db, run_id, state), as_json, ITEM_COLUMNS)


def _read(sources: tuple[str, ...], platform: PlatformName | None) -> ImportList:
    lists = []
    urls = []
    for source in sources:
        # Path.exists would raise for a URL that is too long for a file name.
        is_file = source == "-" or os.path.exists(source)  # noqa: PTH110
        if (
            is_file
            or source.startswith(("/", "./", "../"))
            or ("/" not in source and source.endswith(FILE_ENDINGS))
        ):
            with click.open_file(source, "rb") as file:
                lists.append(read_file(file.read(MAX_BYTES + 1), platform))
        else:
            urls.append(source)
    return combine([*lists, read_urls(urls, platform)])


def _preview(found: ImportList, as_json: bool) -> None:
    problems = [problem._asdict() for problem in found.problems]
    skipped = [row._asdict() for row in found.skipped]
    if as_json:
        items = [item.target._asdict() for item in found.items]
        click.echo(json.dumps({"items": items, "problems": problems, "skipped": skipped}))
    else:
        for rows in (
            [{"row": item.row, **item.target._asdict()} for item in found.items],
            problems,
            skipped,
        ):
            if rows:
                print_listing(rows, as_json=False)
    found.require_items()
    summary = [
        f"{len(found.items):,} to import, {len(problems):,} with problems, "
        f"{len(skipped):,} skipped."
    ]
    for budget, units in found.estimate_units().items():
        summary.append(f"Resolving them takes about {units:,} of {budget}'s daily units.")
    click.echo(" ".join(summary), err=True)


@with_service
async def _start(
    service: Service,
    found: ImportList,
    source: str,
    workspace: int | None,
    watcher: int | None,
    wait: bool,
    as_json: bool,
) -> None:
    unconfigured.log.setLevel("WARNING")  # once for the service's log, not on every import
    run_id = await start_import(service.box, service.settings, found, source, workspace, watcher)
    if not wait:
        click.echo(f'{{"id": {run_id}}}' if as_json else run_id)
        return
    run = await _follow(service, run_id)
    print_listing(await reports.list_items(service.db, run_id), as_json, ITEM_COLUMNS)
    skipped = f", {run.skipped:,} skipped" if run.skipped else ""
    click.echo(f"Import {run_id}: {run.done:,} done, {run.failed:,} failed{skipped}.", err=True)
    if waiting := run.total - run.done - run.failed:
        click.echo(
            f"{waiting:,} still wait: {await _why_waiting(service, run)}. "
            f"They go on by themselves; see `postbox import:show {run_id}`.",
            err=True,
        )
    elif not run.done:
        raise click.ClickException("Nothing could be imported.")


async def _follow(service: Service, run_id: int) -> ImportRun:
    """Until the run ends or stalls: a collector or tomorrow's quota may be hours away."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    run = await reports.get_run(service.db, run_id)
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task(f"Import {run_id}", total=run.total, completed=run.failed)
        with anyio.move_on_after(PATIENCE_SECONDS) as patience:
            while run.state != "finished":
                await anyio.sleep(POLL_SECONDS)
                before = run
                run = await reports.get_run(service.db, run_id)
                if run != before:
                    patience.deadline = anyio.current_time() + PATIENCE_SECONDS
                    progress.update(bar, completed=run.done + run.failed)
    return run


async def _why_waiting(service: Service, run: ImportRun) -> str:
    if run.state == "queued":
        return "no worker has started the import, so check that `postbox serve` is running"
    return await reports.wait_reason(service.db, run.id)
