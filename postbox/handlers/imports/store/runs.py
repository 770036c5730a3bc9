"""Import runs and their items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from postbox.database import Connection, Database, Queries, clean_text, schema_name
from postbox.handlers.imports.files.findings import Finding, Item, Problem
from postbox.handlers.imports.files.reading import ImportList
from postbox.handlers.owners.store.watchers import watch
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.urls import Target

sql = Queries(__file__)

ITEM_COLUMNS = ("run_id", "row", "text", "platform", "kind", "value", "state", "reason")


class OpenItem(NamedTuple):
    """An item that has no profile yet. One that failed may get one when its run is retried."""

    id: int
    state: Literal["pending", "failed"]
    kind: str
    value: str


@dataclass(slots=True, frozen=True)
class Outcome:
    """What became of an item: a profile, or the reason why there is none.

    With neither, an earlier reason stays.
    """

    item_id: int
    profile_id: int | None = None
    reason: str | None = None


@dataclass(slots=True, frozen=True)
class EndedRun:
    id: int
    owner_id: int
    total: int
    failed: int


async def create_run(
    connection: Connection,
    found: ImportList,
    source: str,
    workspace_id: int,
    watcher_id: int | None,
) -> int:
    failed = len(found.problems)
    run_id: int = await connection.fetchval(
        sql.create,
        workspace_id,
        watcher_id,
        clean_text(source)[:200],
        len(found.items) + failed,
        failed,
        len(found.skipped),
    )
    records = (_record(run_id, finding) for finding in found.findings)
    schema = await schema_name(connection, "creators")
    await connection.copy_records_to_table(
        "import_items", schema_name=schema, columns=ITEM_COLUMNS, records=records
    )
    return run_id


def _record(run_id: int, finding: Finding) -> tuple[object, ...]:
    """The values of ITEM_COLUMNS."""
    place = (run_id, finding.row, clean_text(finding.text))
    if isinstance(finding, Item):
        return (*place, *finding.target, "pending", None)
    state = "failed" if isinstance(finding, Problem) else "skipped"
    return (*place, None, None, None, state, clean_text(finding.reason))


async def start_run(db: Database, run_id: int) -> None:
    await db.execute(sql.start, run_id)


async def open_items(db: Database, run_id: int, platform: PlatformName) -> list[OpenItem]:
    return [OpenItem(*row) for row in await db.fetch(sql.open_items, run_id, platform)]


async def open_targets(
    db: Database, item_ids: Sequence[int], platform: PlatformName
) -> dict[int, Target]:
    """The targets of those of the items that are open and on this platform, by item id."""
    rows = await db.fetch(sql.open_targets, item_ids, platform)
    return {row["id"]: Target(platform, row["kind"], row["value"]) for row in rows}


async def pending_items(db: Database, run_id: int, platform: str | None = None) -> list[int]:
    return [row["id"] for row in await db.fetch(sql.pending, run_id, platform)]


async def finish_items(db: Database, outcomes: Sequence[Outcome]) -> list[EndedRun]:
    """Record outcomes and link watchers, inside a transaction. Return the runs that this ends.

    A failed item may still become done, when its job is retried. Where two addresses in one row
    turn out to be the same profile, the later one is skipped.
    """
    changes = await db.fetch(
        sql.finish,
        [outcome.item_id for outcome in outcomes],
        [outcome.profile_id for outcome in outcomes],
        [outcome.reason and clean_text(outcome.reason) for outcome in outcomes],
    )
    by_run = defaultdict(list)
    for change in changes:
        by_run[change["run_id"], change["workspace_id"], change["watcher_id"]].append(change)
    for (_, workspace_id, watcher_id), rows in by_run.items():
        if profile_ids := [row["profile_id"] for row in rows if row["profile_id"]]:
            await watch(db, profile_ids, workspace_id, watcher_id)
    ended = []
    for (run_id, _, _), rows in sorted(by_run.items()):
        done = sum(1 for row in rows if row["profile_id"])
        failed = len(rows) - done - sum(1 for row in rows if row["had_failed"])
        await db.execute(sql.lock_run, run_id)
        repeats = await db.fetchval(sql.skip_repeats, run_id, [row["row"] for row in rows])
        run = await db.fetchrow(sql.count, run_id, done - repeats, failed, repeats)
        if run:
            ended.append(EndedRun(*run))
    return ended
