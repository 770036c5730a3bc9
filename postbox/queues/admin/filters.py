"""Which jobs an operator means, and that as SQL."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from postbox.database import Queries

sql = Queries(__file__)
State = Literal["waiting", "scheduled", "ready", "running", "succeeded", "failed", "cancelled"]
LIVE: tuple[State, ...] = ("waiting", "scheduled", "ready", "running")


class JobFilter(msgspec.Struct, kw_only=True, frozen=True):
    """Secret arguments never match, so that a search cannot reveal one."""

    ids: Sequence[int] | None = None
    states: Sequence[State] | None = None
    queue: str | None = None
    name: str | None = None
    hidden_names: Sequence[str] | None = None
    tag: str | None = None
    flow: int | None = None
    process: int | None = None  # the worker that runs it, or in which it succeeded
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
        return sorted({"live" if one in LIVE else "history" if one == "succeeded" else "stopped" for one in states})


_CONDITIONS = {
    "ids": "id = any($::bigint[])",
    "queue": "queue = $",
    "name": "name = $",
    "hidden_names": "name <> all($::text[])",
    "tag": "tags is not null and tags @> array[$::text]",
    "flow": "flow = $",
    "process": "process = $",
    "silenced": sql.silenced,
    "first_id": "id >= $",
    "last_id": "id <= $",
    "finished_before": "finished_at < $",
    "text": sql.mentions,
    "cause": "error is not null and postbox.cause(error) = $",
}


def statement(template: str, matching: JobFilter, limit: int, before: int | None = None) -> tuple[Any, ...]:
    """A query and its values. Only the conditions in use appear, so that the planner can leave out whole tables."""
    given = [(condition, getattr(matching, field)) for field, condition in _CONDITIONS.items()]
    given += [(sql.has_argument, list(pair)) for pair in (matching.args or {}).items()]
    conditions, values = ["true"], []
    for condition, value in [*given, ("id < $", before), ("state = any($::text[])", matching.states)]:
        if value is not None:
            values.append(value)
            conditions.append(condition.replace("$", f"${len(values)}"))
    conditions.append(f"place = any('{{{','.join(matching.places)}}}')")
    return template.replace("{conditions}", " and ".join(conditions)).replace("{limit}", str(int(limit))), *values
