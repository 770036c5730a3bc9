"""Connects to the first of a URL's hosts that answers and is of the kind that it asks for."""

from __future__ import annotations

import random
from typing import Any
from urllib.parse import urlencode

import asyncpg

from postbox.database.urls import Host, parse_url

_TRY_THE_NEXT = (OSError, asyncpg.CannotConnectNowError)


async def connect_to_url(url: str, **options: Any) -> asyncpg.Connection[asyncpg.Record]:
    """`options` go to asyncpg. Each host gets the whole timeout, so a dead one hides no other."""
    hosts, given, settings = parse_url(url)
    options["server_settings"] = settings | options.get("server_settings", {})
    if "application_name" in settings:
        options["server_settings"]["application_name"] = settings["application_name"]
    timeout = int(given.pop("connect_timeout", 0))
    if timeout > 0:
        options["timeout"] = timeout
    if given.pop("load_balance_hosts", None) == "random":
        random.shuffle(hosts)
    wanted = given.pop("target_session_attrs", "any")
    kinds = ["standby", "any"] if wanted == "prefer-standby" else [wanted]
    options["dsn"] = f"postgresql://?{urlencode(given)}"

    causes = {}
    for kind in kinds:
        for host in hosts:
            try:
                return await _connect_to_host(host, kind, options)
            except _TRY_THE_NEXT as error:
                if len(hosts) == len(kinds) == 1:
                    raise
                causes[host] = cause_of(error)
    raise ConnectionError("; ".join(f"{host}: {cause}" for host, cause in causes.items()))


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "no answer in time"


async def _connect_to_host(
    host: Host, kind: Any, options: dict[str, Any]
) -> asyncpg.Connection[asyncpg.Record]:
    try:
        connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(
            host=host.name, port=host.port, target_session_attrs=kind, **options
        )
    except asyncpg.TargetServerAttributeNotMatched:
        # As in the middle of a failover, so the database counts as away.
        raise ConnectionRefusedError(f"it does not fit target_session_attrs={kind}") from None
    return connection
