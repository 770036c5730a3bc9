"""Stores a dump of this version with rows in every table, against which later migrations are
tested.

The demo makes most of the rows, all of them made up. Run it again whenever an unreleased migration
changes.
"""

import asyncio
import lzma
import os
import subprocess
import sys
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from postbox import Context, Fail, Job, Postbox, batch, chain
from postbox.access.sign_ins import start_sign_in
from postbox.access.tokens import create_token
from postbox.database import Queries
from postbox.database.private import PrivateServer

sql = Queries(__file__)
DUMPS = Path(__file__).parent.parent / "tests" / "deploy" / "dumps"


class Stored(Job):
    """Left in the dump in every state, for a later release to finish."""

    label: str
    queue = "stored"
    unique = True

    async def handle(self, ctx: Context) -> str:
        ctx.log.info("running %s", self.label)
        if self.label == "fails":
            raise Fail("on purpose")
        return self.label


async def add_rows(url: str) -> None:
    async with Postbox.connect(url, jobs=[Stored]) as box:
        await box.dispatch_many([Stored(label="succeeds"), Stored(label="fails")])
        await box.drain(["stored"])
        await box.dispatch(Stored(label="scheduled"), delay=60)
        await box.dispatch(
            chain(batch(Stored(label="first"), then=Stored(label="then")), Stored(label="last"))
        )
        token, _ = await create_token(box.db, "read")
        await start_sign_in(box.db, token, timedelta(days=1))
        await box.db.execute(sql.rare_rows)
        tables = await box.db.fetch(sql.tables)
        if empty := [
            name
            for (name,) in tables
            if not await box.db.fetchval(f"select exists (select from {name})")
        ]:
            sys.exit(f"No rows in {', '.join(empty)}. Add some in store_dump.sql.")


def main() -> None:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-u", "-m", "postbox", "demo", "--port", "0"]
        with subprocess.Popen(
            command, env=os.environ | {"TMPDIR": folder}, stdout=subprocess.PIPE, text=True
        ) as demo:
            if not any("Ctrl-C" in line for line in demo.stdout or ()):
                sys.exit("The demo failed.")
            demo.kill()  # so that it leaves its database, and the rows of a process that crashed
        server = PrivateServer(next(Path(folder).glob("postbox-demo-*")))
        with server.running() as url:
            asyncio.run(add_rows(url))
            dump = subprocess.check_output(
                [server.programs() / "pg_dump", "-Fc", "-Z0", "--no-owner", "-x", url]
            )
    DUMPS.mkdir(exist_ok=True)
    file = DUMPS / f"{version('postbox')}.dump.xz"
    file.write_bytes(lzma.compress(dump))
    print(f"Wrote {file} ({file.stat().st_size // 1024} KiB)")


if __name__ == "__main__":
    main()
