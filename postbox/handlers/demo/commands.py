"""demo."""

import click

from postbox.cli.support import run, stop_on_signals
from postbox.config import ConfigError
from postbox.handlers.demo.run import run_demo


@click.command("demo")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=8080,
    show_default=True,
    help="0 takes any free port.",
)
@click.option("--once", is_flag=True, help="Stop when every job has run.")
def demo(port: int, once: bool) -> None:
    """Run everything on made-up data, with no key and no network."""

    async def main() -> None:
        await run_demo(port, stop_on_signals(), click.echo, stay=not once)

    click.echo(
        "All data in this demo is made up. "
        "Local stand-ins play YouTube, Instagram, Gemini, Matomo and the mail server."
        "\nIts database is its own, and is deleted when it stops.\n"
    )
    try:
        run(main())
    except ConfigError as error:
        raise click.ClickException(
            str(error).replace("set http.port", "give another with --port")
        ) from None
