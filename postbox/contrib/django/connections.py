"""Looks after one thread's connections before and after a job, as Django does for a request."""

import select
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.cache import close_caches
from django.db import Error, OperationalError, connections
from django.urls import set_script_prefix

from postbox.contrib.django.database import fetch, is_under_test, sqlstate_of
from postbox.database import Queries

sql = Queries(__file__)
IDLE = 0  # libpq's status outside a transaction
# A broken connection, too many connections, and a server that is stopping or starting.
OUTAGE_STATES = ("08", "53300", "57P01", "57P02", "57P03", "57P05")


def before_job() -> None:
    if settings.FORCE_SCRIPT_NAME:
        set_script_prefix(settings.FORCE_SCRIPT_NAME)
    for connection in connections.all(initialized_only=True):
        if _has_unread_message(connection) and not connection.is_usable():
            _discard(connection)
        else:
            connection.close_if_unusable_or_obsolete()


def after_job() -> list[str]:
    """Returns the aliases of the databases on which uncommitted writes were rolled back."""
    lost = []
    for connection in connections.all(initialized_only=True):
        _check_pool_after_loss(connection)
        if _is_in_transaction(connection):
            if _has_written(connection):
                lost.append(connection.alias)
            _discard(connection)
        elif is_under_test():
            _discard(connection)  # or the test database could not be dropped
        else:
            connection.queries_log.clear()
            connection.close_if_unusable_or_obsolete()
    close_caches()
    return lost


def is_outage(error: BaseException) -> bool:
    """Whether Django raised it because PostgreSQL could not be reached or has hung up."""
    if not isinstance(error, OperationalError):
        return False
    if state := sqlstate_of(error):
        return state.startswith(OUTAGE_STATES)
    return type(error.__cause__).__module__.startswith("psycopg")


def _open_postgresql(connection: Any) -> Any:
    """psycopg's connection, if there is one."""
    raw = connection.connection if connection.vendor == "postgresql" else None
    return None if raw is None or raw.closed else raw


def _has_unread_message(connection: Any) -> bool:
    """A server that ends an idle connection says so, which can be seen without a round trip."""
    raw = _open_postgresql(connection)
    if raw is None:
        return False
    poll = select.poll()
    poll.register(raw.fileno(), select.POLLIN)
    return bool(poll.poll(0))


def _check_pool_after_loss(connection: Any) -> None:
    """The pool's other connections may be dead too, and each would interrupt a further run."""
    raw = connection.connection if connection.vendor == "postgresql" else None
    if raw is not None and raw.closed and connection.pool:
        connection.pool.check()


def _is_in_transaction(connection: Any) -> bool:
    raw = _open_postgresql(connection)
    is_open_on_server = raw is not None and raw.info.transaction_status != IDLE
    return is_open_on_server or bool(connection.in_atomic_block)


def _has_written(connection: Any) -> bool:
    """Where the database cannot say, it is taken to have."""
    if connection.vendor != "postgresql":
        return True
    try:
        (row,) = fetch(sql.has_written, alias=connection.alias)
    except Error:
        return True
    return bool(row["has_written"])


def _discard(connection: Any) -> None:
    """Django's wrapper goes too: closed inside atomic(), it would refuse every later query."""
    del connections[connection.alias]
    with suppress(Error):
        connection.close()
