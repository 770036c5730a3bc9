"""Makes Postbox's tables in the default database, and empties them between tests."""

import asyncio

from django.db import DEFAULT_DB_ALIAS, connections

from postbox.contrib.django.database import database_url
from postbox.contrib.django.project import project_settings
from postbox.database import Queries
from postbox.queues.box import Postbox

sql = Queries(__file__)


def migrate() -> list[str]:
    """Returns the steps that ran."""
    from postbox.service.storage import migrate_database

    applied = asyncio.run(migrate_database(database_url(), project_settings()))
    if applied:
        # The role's search_path may have changed, which only new connections see.
        connection = connections[DEFAULT_DB_ALIAS]
        connection.close()
        connection.close_pool()
    return applied


async def empty(box: Postbox) -> None:
    """Remove every job, flow, limit and schedule, and put the clock back."""
    await box.db.execute(sql.empty)
    await box.reset_clock()
