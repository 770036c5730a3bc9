"""Tells a test's database from one that somebody depends on."""

from postbox.database.connections import Database
from postbox.database.errors import DatabaseSetupError
from postbox.database.queries import Queries

sql = Queries(__file__)


async def require_disposable(db: Database) -> None:
    name, is_disposable = (await db.fetch(sql.is_disposable))[0]
    if not is_disposable:
        raise DatabaseSetupError(
            f"Travelling would move the clock of database {name} for good. Use the `postbox` "
            "fixture, or a database with the word test in its name, such as app_test."
        )
