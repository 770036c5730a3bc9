"""A `postbox serve` on loopback with a durable database of its own, and collectors to call it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import anyio

from postbox.access.tokens import create_token
from postbox.database import Database, connect
from postbox.database.private import PrivateServer
from postbox.handlers.instagram.standin.collector import ScriptedCollector
from postbox.handlers.instagram.standin.site import Account
from tests.project import free_port


@dataclass
class Server:
    url: str
    database_url: str
    db: Database
    session: aiohttp.ClientSession

    async def collectors(
        self, count: int, accounts: Mapping[str, Account]
    ) -> list[ScriptedCollector]:
        tokens = [await create_token(self.db, "collector") for _ in range(count)]
        return [ScriptedCollector(self.session, self.url, secret, accounts) for _, secret in tokens]


@asynccontextmanager
async def running_server(config: str) -> AsyncIterator[Server]:
    with (
        tempfile.TemporaryDirectory() as name,
        PrivateServer(Path(name) / "postgres").running() as database_url,
    ):
        port = free_port()
        (Path(name) / "config.toml").write_text(f"{config}\n[http]\nport = {port}\n")
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path.cwd()),
            "DATABASE_URL": database_url,
        }
        command = [sys.executable, "-m", "postbox", "serve"]
        process = subprocess.Popen(command, cwd=name, env=environment, stdout=subprocess.DEVNULL)
        db = await connect(database_url)
        try:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                server = Server(f"http://127.0.0.1:{port}", database_url, db, session)
                await _until_ready(server)
                yield server
        finally:
            await db.close()
            process.terminate()
            await anyio.to_thread.run_sync(process.wait)


async def _until_ready(server: Server) -> None:
    with anyio.fail_after(30):
        while True:
            with suppress(aiohttp.ClientError):
                async with server.session.get(f"{server.url}/readyz", raise_for_status=True):
                    return
            await anyio.sleep(0.1)
