"""The `postbox` command."""

import atexit
import gc
import sys

import click

from postbox.cli.group import LazyGroup
from postbox.cli.options import common_options

PLAINER = {
    "valid integer range": "whole number",
    "valid float range": "number",
    "valid float": "number",
}


def build_commands() -> click.Group:
    group = LazyGroup(
        "postbox",
        help="Background jobs on PostgreSQL. Start with `postbox serve`.",
        params=[*common_options()],
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    click.version_option(package_name="postbox", message="%(prog)s %(version)s")(group)
    return group


def main() -> None:
    # Or the interpreter's last collections walk every module, a tenth of a short command.
    atexit.register(gc.freeze)
    sys.exit(run_command(sys.argv[1:], "postbox"))


def run_command(arguments: list[str], program: str) -> int:
    """Returns the exit status."""
    arguments = arguments or ["help"]
    if arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    try:
        status = build_commands().main(arguments, program, standalone_mode=False)
    except click.ClickException as error:
        click.echo(f"Error: {_one_line(error)}", err=True)
        status = error.exit_code
    except click.Abort:
        status = 130
    return status if isinstance(status, int) else 0


def _one_line(error: click.ClickException) -> str:
    message = " ".join(error.format_message().split())
    for clicks, ours in PLAINER.items():
        message = message.replace(f"is not a {clicks}.", f"is not a {ours}.")
    if isinstance(error, click.UsageError) and error.ctx:
        if not message.endswith((".", "?", ")")):
            message += "."
        message += f" See `{error.ctx.command_path} --help`."
    return message
