"""doctor."""

from collections.abc import AsyncIterator
from contextlib import aclosing

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.settings import load_settings
from postbox.cli.support import run
from postbox.config import Settings
from postbox.config.masking import masker_for
from postbox.monitoring.doctor.database import check_database
from postbox.monitoring.doctor.findings import Finding
from postbox.monitoring.doctor.jobs import check_job_modules
from postbox.monitoring.doctor.services import check_services
from postbox.outbound.deps import Deps

_COLOURS = {"ok": "green", "off": None, "warning": "yellow", "error": "red"}


@click.command("doctor")
@click.option(
    "--try-keys",
    is_flag=True,
    help="Try each API key, with a few requests to its service.",
)
@json_option
def doctor(try_keys: bool, as_json: bool) -> None:
    """Check the installation, and say how to mend what is wrong. Exits with 1 on an error."""
    settings = load_settings()
    mask = masker_for(settings)

    async def gather() -> list[Finding]:
        findings = []
        async for finding in _examine(settings, try_keys):
            finding.detail = " ".join(mask(finding.detail).split())
            findings.append(finding)
            if not as_json:
                status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
                click.echo(f"{status} {finding.check:13} {finding.detail}")
                if finding.remedy:
                    click.echo(f"{'':22} {finding.remedy}")
        return findings

    findings = run(gather())
    if as_json:
        print_listing(findings, as_json)
    raise click.exceptions.Exit(int(any(finding.status == "error" for finding in findings)))


async def _examine(settings: Settings, try_keys: bool) -> AsyncIterator[Finding]:
    for finding in check_job_modules(settings):
        yield finding
    async for finding in check_database(settings):
        yield finding
    async with aclosing(Deps(settings)) as deps:
        async for finding in check_services(deps, try_keys=try_keys):
            yield finding
