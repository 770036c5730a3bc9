"""Throwaway databases on one server, each a copy of a migrated template."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from postbox.queues.blocking import BlockingPostbox


class Databases:
    def __init__(self, server_url: str) -> None:
        self._server = BlockingPostbox(server_url, pool_size=1)
        self._template = self._create("template0 encoding 'UTF8'")
        with BlockingPostbox(self._url_of(self._template)) as box:
            box.migrate()

    @contextmanager
    def fresh(self) -> Iterator[str]:
        name = self._create(self._template)
        try:
            yield self._url_of(name)
        finally:
            self._drop(name)

    def close(self) -> None:
        self._drop(self._template)
        self._server.close()

    def _create(self, template: str) -> str:
        name = f"postbox_test_{secrets.token_hex(8)}"
        self._server.call(lambda box: box.db.execute(f"create database {name} template {template}"))
        return name

    def _drop(self, name: str) -> None:
        self._server.call(lambda box: box.db.execute(f"drop database {name} with (force)"))

    def _url_of(self, name: str) -> str:
        return re.sub(r"^([\w+]+://[^/?]*)[^?]*", rf"\1/{name}", self._server.url)
