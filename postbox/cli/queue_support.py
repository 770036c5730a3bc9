"""What the queue commands share."""

from collections.abc import Sequence

import click
from msgspec.structs import replace

from postbox.queues.admin.jobs import JobFilter
from postbox.queues.definition.checks import unknown
from postbox.service.running import Service

OTHER_CONNECTIONS = ("redis", "sqs", "beanstalkd", "sync")

force_option = click.option("--force", "-f", is_flag=True, help="Do not ask first.")


def check_connection(name: str | None) -> None:
    """Laravel's commands take the name of a queue driver."""
    if name not in (None, "database"):
        hint = "" if name in OTHER_CONNECTIONS else f" To name a queue, write --queue={name}."
        raise click.UsageError(
            f"Postbox keeps its queues in PostgreSQL, so there is no {name} connection. "
            f"Leave the word out, or write database.{hint}"
        )


connection_argument = click.argument(
    "connection",
    metavar="[database]",
    required=False,
    expose_value=False,
    callback=lambda _context, _parameter, name: check_connection(name),
)


def queue_names(
    _context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]
) -> list[str]:
    """From any number of lists such as `high,database:low`."""
    names = []
    for name in (name.strip() for listed in given for name in listed.split(",")):
        connection, colon, rest = name.partition(":")
        if colon and connection in ("database", *OTHER_CONNECTIONS):
            check_connection(connection)
            name = rest
        if not name:
            raise click.BadParameter("a queue's name is empty")
        names.append(name)
    return list(dict.fromkeys(names))


def warn_of_unknown(queues: Sequence[str], known: Sequence[str]) -> None:
    """No error, since a queue may be set up ahead of the release that brings it."""
    for queue in queues:
        if queue not in known:
            click.echo(f"Warning: {unknown('queue', queue, known)}", err=True)


def counted(number: int, noun: str = "job") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str) -> str:
    """Outside text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def confirm(question: str) -> None:
    try:
        agreed = click.confirm(question)
    except click.Abort:  # nobody is there to answer
        click.echo()
        agreed = False
    if not agreed:
        raise click.ClickException("Nothing was changed. --force goes ahead without asking.")


async def confirmed(
    service: Service, filters: list[JobFilter], question: str, force: bool
) -> list[JobFilter]:
    """Asks, with the count for the {} in `question`.

    The filters that it returns leave out jobs newer than that.
    """
    jobs = service.box.jobs
    bounded = []
    for matching in filters:
        bounded += [replace(matching, last_id=job.id) for job in await jobs.find(matching, limit=1)]
    if bounded and not force:
        count = sum([await jobs.count(matching) for matching in bounded])
        confirm(question.replace("{}", counted(count), 1))
    return bounded


def refuse(problems: list[str]) -> None:
    """For a command that has done what it could."""
    if problems:
        more = f" And {len(problems) - 10:,} more." if len(problems) > 10 else ""
        raise click.ClickException(" ".join(problems[:10]) + more)
