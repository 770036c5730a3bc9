"""--config and --debug, which are taken both before a command's name and after it."""

from pathlib import Path

import click


def common_options() -> list[click.Option]:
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


def read_common_options(context: click.Context, arguments: list[str]) -> None:
    """Reads them ahead of all else, since the settings say which commands there are."""
    reader = click.Command(None, params=[*common_options()], add_help_option=False)
    reader.make_context(
        None,
        list(arguments),
        parent=context,
        resilient_parsing=True,
        ignore_unknown_options=True,
        allow_extra_args=True,
    )


def config_file(context: click.Context) -> Path | None:
    given = context.meta.get("postbox.config")
    return Path(given) if given else None


def is_debugging(context: click.Context) -> bool:
    return bool(context.meta.get("postbox.debug"))


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"postbox.{option.name}"] = value
