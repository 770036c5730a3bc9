"""Which jobs an operator means, and that as SQL."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from postbox.database import Queries
from postbox.queues.admin import patterns

sql = Queries(__file__)
State = Literal["waiting", "scheduled", "ready", "running", "succeeded", "failed", "cancelled"]
LIVE: tuple[State, ...] = ("waiting", "scheduled", "ready", "running")
_TABLES = dict.fromkeys(LIVE, "live") | {"succeeded": "history"}


class JobFilter(msgspec.Struct, kw_only=True, frozen=True):
    """Which jobs are meant. Secret arguments never match, so that no search can reveal one."""

    ids: Sequence[int] | None = None
    states: Sequence[State] | None = None
    queue: str | None = None
    name: str | None = None
    hidden_names: Sequence[str] | None = None
    tag: str | None = None
    flow: int | None = None
    process: str | None = None  # the worker that runs it, or in which it succeeded
    silenced: bool | None = None  # it succeeded, and an operator has silenced its name or a tag
    first_id: int | None = None
    last_id: int | None = None
    finished_before: datetime | None = None
    text: str | None = None  # anywhere in the name, the arguments or the error
    args: Mapping[str, str] | None = None  # arguments by name, each with its value as text
    cause: str | None = None  # as `Jobs.failures` gives it

    @property
    def places(self) -> list[str]:
        """The tables that can hold a match."""
        states = self.states if self.states is not None else ("ready", "succeeded", "failed")
        return sorted({_TABLES.get(state, "stopped") for state in states})

    @property
    def is_indexed(self) -> bool:
        return any(condition is not None for condition in (self.ids, self.tag, self.flow))


Selection = JobFilter | int | Iterable[int]


def as_filter(selection: Selection) -> JobFilter:
    if isinstance(selection, JobFilter):
        return selection
    ids: list[Any] = [selection]
    if isinstance(selection, Iterable) and not isinstance(selection, str | bytes):
        ids = list(selection)
    if any(type(job_id) is not int for job_id in ids):
        raise TypeError("Choose jobs by an id, ids or a JobFilter")
    return JobFilter(ids=[job_id for job_id in ids if 0 < job_id < 2**63])


_CONDITIONS = {
    "ids": "id = any($1::bigint[])",
    "states": "state = any($1::text[])",
    "queue": "queue = $1",
    "name": "name = $1",
    "hidden_names": "name <> all($1::text[])",
    "tag": "tags is not null and tags @> array[$1::text]",
    "flow": "flow = $1",
    "process": "process::text = $1",
    "silenced": sql.silenced,
    "first_id": "id >= $1",
    "last_id": "id <= $1",
    "finished_before": "finished_at < $1",
    "cause": "cause = $1",
}


def statement(
    template: str, matching: JobFilter, limit: int, before: int | None = None
) -> tuple[Any, ...]:
    """Build a query and its values.

    Only the conditions in use appear, so that the planner can leave out whole tables.
    """
    conditions = [f"place = any('{{{','.join(matching.places)}}}')"]
    values: list[object] = []
    for condition, *own in _conditions(matching, before):
        conditions.append(_renumbered(condition, len(values)))
        values += own
    query = template.replace("{conditions}", " and ".join(conditions))
    query = query.replace("{secrets_unknown}", sql.secrets_unknown)
    return query.replace("{limit}", str(int(limit))), *values


def _renumbered(condition: str, by: int) -> str:
    return re.sub(r"\$(\d)", lambda parameter: f"${int(parameter[1]) + by}", condition)


def _conditions(matching: JobFilter, before: int | None) -> Iterator[tuple[Any, ...]]:
    """The conditions in use, each with its values."""
    for field, condition in _CONDITIONS.items():
        value = getattr(matching, field)
        if value is not None:
            yield condition, value
    if before is not None:
        yield "id < $1", before
    if matching.text:
        clue = patterns.clue(matching.text)
        args = 'lower(args_text collate "C")' if re.search("[a-z]", clue) else "args_text"
        yield sql.mentions.replace("{args}", args), patterns.expression(matching.text), clue
    for name, value in (matching.args or {}).items():
        # JSON may give a longer number an exponent.
        is_stored_as_typed = value.isalnum() and len(value) <= 16
        yield sql.has_argument, name, value, value if is_stored_as_typed else ""
