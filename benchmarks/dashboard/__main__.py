"""The dashboard with 5 million finished jobs, 1 million waiting, 100,000 failed and 100,000
profiles.

    python -m benchmarks.dashboard [--folder DIR] [pages] [searches] [backlog] [drain] [retry]

Seeding takes a few minutes and 3 GB. With --folder, the database is kept there and seeded only
once. `backlog` queues the jobs for `drain` ahead of time.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import uvloop

from benchmarks.dashboard import pages, retrying, watching
from benchmarks.dashboard.host import running_host
from benchmarks.dashboard.seeding import seed
from postbox.database.private import PrivateServer

PARTS = {
    "pages": pages.time_pages,
    "searches": pages.time_searches,
    "backlog": watching.fill_backlog,
    "drain": watching.time_drain,
    "retry": retrying.retry_all,
}


async def main(url: str, parts: list[str]) -> None:
    await seed(url)
    async with running_host(url) as host:
        for part in parts:
            await PARTS[part](host)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        PrivateServer(given.folder or Path(scratch)).running() as url,
    ):
        uvloop.run(main(url, given.parts))
