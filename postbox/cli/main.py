"""The `postbox` command: finds the commands, and turns every mistake into one line."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from postbox.cli.support import CONFIG_FILE, DEBUG

Context = click.Context

# What other job systems call these; the nearest spelling would be a command that does something else.
MEANT = {
    "worker": "queue:work",
    "work": "queue:work",
    "run": "serve",
    "start": "serve",
    "version": "--version",
    "backup": "database:dump",
    "database:backup": "database:dump",
    "restore": "database:restore",
}
PLAINER = {
    "valid integer range": "whole number",
    "valid float range": "number",
    "valid float": "number",
}


def _remember(context: Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[CONFIG_FILE if option.name == "config" else DEBUG] = value


def _common_options() -> list[click.Option]:
    """Taken both before a command's name and after it."""
    return [
        click.Option(
            ["--config"],
            metavar="FILE",
            help="Settings to use instead of ./config.toml.",
            expose_value=False,
            callback=_remember,
        ),
        click.Option(
            ["--debug"],
            is_flag=True,
            help="Show the traceback of an error.",
            expose_value=False,
            callback=_remember,
        ),
    ]


class Commands(click.Group):
    def resolve_command(
        self, ctx: Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if (
            args[0] not in self.commands
            and not ctx.resilient_parsing
            and not args[0].startswith("-")
        ):
            raise click.UsageError(f"No such command: {args[0]}.{self._nearest(args)}", ctx)
        return super().resolve_command(ctx, args)

    def _nearest(self, args: list[str]) -> str:
        from difflib import get_close_matches

        if args[0] in MEANT:
            return f" Did you mean {MEANT[args[0]]}?"
        spaced = [name for name in self.commands if name == ":".join(args[:2])]
        family = [name for name in self.commands if name.startswith(f"{args[0]}:")]
        names = spaced or family or get_close_matches(args[0], self.commands, n=1)
        return f" Did you mean {' or '.join(sorted(names))}?" if names else ""

    def invoke(self, ctx: Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.meta.get(DEBUG):
                raise
            from postbox.cli.errors import explain

            raise explain(error, ctx) from error


def build_commands() -> click.Group:
    group = Commands(
        "postbox",
        help="Background jobs on PostgreSQL. Start with `postbox serve`, or try `postbox demo`.",
        params=[*_common_options()],
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    # Not pkgutil, whose imports would add a tenth to the time of `--help`.
    files = sorted(os.listdir(os.path.dirname(__file__)))  # noqa: PTH120, PTH208
    modules = [f"cli.{file[:-3]}" for file in files if file.endswith(".py")]
    topics = ("ai", "demo", "discovery", "imports", "owners", "pipeline", "profiles")
    for module in modules + [f"handlers.{topic}.commands" for topic in topics]:
        if module not in ("cli.__init__", "cli.main", "cli.errors"):
            for command in vars(import_module(f"postbox.{module}")).values():
                if isinstance(command, click.Command):
                    taken = {name for option in command.params for name in option.opts}
                    command.params += [
                        option for option in _common_options() if option.opts[0] not in taken
                    ]
                    group.add_command(command)
    click.version_option(package_name="postbox", message="%(prog)s %(version)s")(group)
    return group


def main() -> None:
    atexit.register(
        gc.freeze
    )  # or the interpreter's last collections walk every module, a tenth of a short command
    arguments = sys.argv[1:] or ["help"]
    if arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    try:
        status = build_commands().main(arguments, "postbox", standalone_mode=False)
    except click.ClickException as error:
        message = " ".join(error.format_message().split())
        for clicks, ours in PLAINER.items():
            message = message.replace(f"is not a {clicks}.", f"is not a {ours}.")
        if isinstance(error, click.UsageError) and error.ctx:
            message += f"{'' if message.endswith(('.', '?', ')')) else '.'} See `{error.ctx.command_path} --help`."
        click.echo(f"Error: {message}", err=True)
        status = error.exit_code
    except click.Abort:
        status = 130
    sys.exit(status if isinstance(status, int) else 0)
