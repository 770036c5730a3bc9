"""The built-in application may use only what anyone's can."""

import re
from pathlib import Path

import postbox

HANDLERS = Path(postbox.__file__).with_name("handlers")
DOCUMENTED = {"jobs", "dispatch", "dispatch_many", "send", "now"}
ALLOWED = {
    # A released migration, whose trigger a later one drops.
    "migrations/0002_discovery.sql: postbox.stopped",
}
NAMES_IN_SCHEMA = """
    select relname from pg_class where relnamespace = 'postbox'::regnamespace
    union
    select proname from pg_proc where pronamespace = 'postbox'::regnamespace
"""


def sources(*suffixes):
    return [path for path in HANDLERS.rglob("*") if path.suffix in suffixes]


async def test_it_names_only_the_documented_views_and_functions(db):
    private = {name for (name,) in await db.fetch(NAMES_IN_SCHEMA)} - DOCUMENTED
    found = {
        f"{path.relative_to(HANDLERS)}: postbox.{name}"
        for path in sources(".py", ".sql")
        for line in path.read_text().splitlines()
        if not re.match(r"\s*from \S+ import ", line)
        for name in re.findall(r"\bpostbox\.(\w+)", line)
        if name in private
    }
    assert found == ALLOWED


def test_it_reads_tokens_only_through_their_view():
    text = "\n".join(path.read_text() for path in sources(".sql"))
    assert set(re.findall(r"\baccess\.\w+", text)) == {"access.issued_tokens"}


def test_it_takes_the_engine_from_the_top_package():
    assert [path for path in sources(".py") if "postbox.queues" in path.read_text()] == []
