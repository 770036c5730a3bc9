"""Looking at limits, and changing them while workers run."""

from typing import Any

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import audit, with_service
from postbox.queues.admin.limits import LimitInfo
from postbox.queues.definition.checks import unknown
from postbox.queues.options import Limit
from postbox.service.running import Service

BOUNDS = ("rate", "concurrency", "daily", "failures")


@click.command("limit:list")
@json_option
@with_service
async def list_limits(service: Service, as_json: bool) -> None:
    """List the limits that workers have recorded, with their use and any hold."""
    limits = await service.box.limits.list()
    print_listing(limits if as_json else map(_for_people, limits), as_json)
    if unrecorded := sorted(service.box.registry.limits.keys() - {limit.name for limit in limits}):
        click.echo(f"In force once a worker has started: {', '.join(unrecorded)}.", err=True)


@click.command("limit:hold")
@click.argument("name")
@click.option(
    "--for", "seconds", type=float, metavar="SECONDS", help="Without it: until limit:lift."
)
@click.option("--reason", default="held by an operator", help="What its waiting jobs say.")
@with_service
async def hold(service: Service, name: str, seconds: float | None, reason: str) -> None:
    """Start no job under this limit, on any host. Its jobs wait, and spend no try."""
    await _find(service, name)
    await service.box.limits.hold(name, reason, 10 * 365 * 86_400 if seconds is None else seconds)
    await audit(service, limit=name, seconds=seconds, reason=reason)
    how_long = "until it is lifted" if seconds is None else f"for {seconds:g} s"
    click.echo(f"Limit {name} is held {how_long}.")


@click.command("limit:lift")
@click.argument("name")
@with_service
async def lift(service: Service, name: str) -> None:
    """End a hold now, whether an operator, a job or a circuit breaker made it."""
    await _find(service, name)
    await service.box.limits.lift(name)
    await audit(service, limit=name)
    click.echo(f"Limit {name} is not held any more.")


@click.command("limit:set")
@click.argument("name")
@click.option("--rate", type=int, metavar="N", help="Charges in any window of --per seconds.")
@click.option("--per", type=float, metavar="SECONDS", help="The window of --rate and --failures.")
@click.option("--concurrency", type=int, metavar="N", help="Jobs at once.")
@click.option("--daily", type=int, metavar="N", help="Charges in a day.")
@click.option("--timezone", help="Where that day begins at midnight.")
@click.option(
    "--failures", type=int, metavar="N", help="So many failures within --per hold the limit."
)
@click.option("--rest", type=float, metavar="SECONDS", help="How long that hold lasts.")
@click.option("--without", type=click.Choice(BOUNDS), multiple=True, help="Drop this bound.")
@with_service
async def set_limit(service: Service, name: str, without: tuple[str, ...], **given: Any) -> None:
    """Change parts of a limit on every host.

    The change outlasts restarts and deployments, until limit:reset.
    """
    changes = {key: value for key, value in given.items() if value is not None}
    changes |= dict.fromkeys(without)
    if not changes:
        raise click.UsageError("Say what to change, such as --rate 30.")
    rule: dict[str, Any] = (await _find(service, name)).rule | changes
    if "daily" in without:
        rule["shares"] = {}
    limit = Limit(**rule)
    await service.box.limits.override(name, limit)
    await audit(service, limit=name, **changes)
    click.echo(f"Limit {name}: {_in_words(limit.rule)}.")


@click.command("limit:reset")
@click.argument("name")
@with_service
async def reset(service: Service, name: str) -> None:
    """Undo limit:set, and go back to the limit of the settings or the code.

    What has been used stays used.
    """
    await _find(service, name)
    await service.box.limits.override(name, None)
    await audit(service, limit=name)
    click.echo(f"Limit {name}: {_in_words((await _find(service, name)).rule)}.")


async def _find(service: Service, name: str) -> LimitInfo:
    limits = {limit.name: limit for limit in await service.box.limits.list()}
    if name in limits:
        return limits[name]
    if name in service.box.registry.limits:
        raise click.ClickException(f"No worker has recorded limit {name} yet. Start one first.")
    raise click.ClickException(unknown("limit", name, limits))


def _in_words(rule: dict[str, Any]) -> str:
    wordings = {
        "rate": "{rate:,} in {per:g} s",
        "concurrency": "{concurrency:,} at once",
        "daily": "{daily:,} a day ({timezone})",
        "per_key": "for each key",
        "failures": "rests {rest:g} s after {failures:,} failures in {per:g} s",
    }
    return (
        ", ".join(wording.format_map(rule) for key, wording in wordings.items() if key in rule)
        or "no bound"
    )


def _for_people(limit: LimitInfo) -> dict[str, object]:
    def use(bound: str, count: int) -> int | None:
        return count if bound in limit.rule and "per_key" not in limit.rule else None

    return {
        "name": limit.name,
        "rule": _in_words(limit.rule) + (" (set by an operator)" if limit.overridden else ""),
        "in window": use("rate", limit.used_in_period),
        "running": use("concurrency", limit.running),
        "today": use("daily", limit.used_today),
        "held until": limit.held_until,
        "reason": limit.hold_reason,
    }
