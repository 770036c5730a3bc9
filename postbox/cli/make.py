"""make:job."""

import json
import keyword
import re
import tomllib
from pathlib import Path

import click

from postbox.cli.options import config_file
from postbox.cli.settings import load_settings
from postbox.config.sources import DEFAULT_FILE
from postbox.queues.definition.checks import check_name

TEMPLATE = """\
from postbox import Context, Job


class {name}(Job):
    # Annotated fields are the arguments, for example:
    # user_id: int

    queue = "{queue}"
    tries = 3
    timeout = 60

    async def handle(self, ctx: Context) -> None:
        ctx.log.info("running")
"""


@click.command("make:job")
@click.argument("name")
@click.option("--queue", default="default", help="Its queue.")
def make_job(name: str, queue: str) -> None:
    """Write a job class into your jobs package, or else ./jobs, and add that to the settings."""
    module = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
    if (
        not name.isidentifier()
        or keyword.iskeyword(name)
        or name in ("Job", "Context")
        or name.startswith("_")
    ):
        raise click.UsageError(f"{name!r} cannot be a job's name. Write one like SendWelcomeEmail.")
    # A module with such a name would not be loaded.
    if keyword.iskeyword(module) or module.startswith(("test_", "conftest")):
        module = f"job_{module}"
    quoted = json.dumps(check_name(queue, "A queue's name"), ensure_ascii=False)[1:-1]

    modules = load_settings().jobs
    package = next((each for each in modules if Path(*each.split(".")).is_dir()), None)
    # A package named jobs would hide jobs.py.
    package = package or ("more_jobs" if Path("jobs.py").exists() else "jobs")
    file = Path(*package.split("."), f"{module}.py")
    if file.exists():
        raise click.ClickException(f"{file} exists already.")
    if not file.parent.exists():
        file.parent.mkdir()
        (file.parent / "__init__.py").touch()
    file.write_text(TEMPLATE.format(name=name, queue=quoted), encoding="utf-8")
    click.echo(f"Wrote {file}")

    if package not in modules:
        settings = config_file(click.get_current_context()) or DEFAULT_FILE
        line = f"jobs = {json.dumps([*modules, package])}"
        added = _set_jobs(settings, line)
        click.echo(
            f"Set {line} in {settings}"
            if added
            else f"For workers to find it, set {line} in {settings}"
        )


def _set_jobs(settings: Path, line: str) -> bool:
    """Leaves the file alone unless `jobs` is all that would change."""
    before = settings.read_text(encoding="utf-8-sig") if settings.exists() else ""
    wanted = tomllib.loads(before) | tomllib.loads(line)
    if "jobs" in tomllib.loads(before):
        after = re.sub(r"(?m)^jobs *= *\[[^\]#]*\]", lambda _: line, before, count=1)
    else:
        # The sample file has the key as a comment.
        after, found = re.subn(r"(?m)^# jobs = \[\]", lambda _: line, before, count=1)
        after = after if found else f"{line}\n{before}"
    if tomllib.loads(after) != wanted:
        return False
    settings.write_text(after, encoding="utf-8")
    return True
