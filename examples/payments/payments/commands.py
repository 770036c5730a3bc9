import click

from postbox.cli.support import with_service
from postbox.service.running import Service


@click.command("payments:total")
@with_service
async def total(service: Service) -> None:
    """Print the sum of all payments."""
    cents = await service.db.fetchval("select coalesce(sum(cents), 0) from payments.received")
    click.echo(f"{cents / 100:.2f} {service.settings.payments.currency}")
