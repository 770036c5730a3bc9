"""Two processes, 2,000 profiles waiting: the most and fewest requests that the Gemini stand-in sees
in any minute.

Run `python -m benchmarks.gemini_rate [SECONDS]`. It watches for three minutes by default.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import uvloop

from postbox.database import connect
from postbox.database.private import PrivateServer
from postbox.handlers.ai.standin.server import GeminiStandIn
from postbox.testing.servers import serve
from tests.project import Project

PROFILES = 2000


async def watch(project, url, seconds):
    gemini = GeminiStandIn()
    async with serve(gemini.app) as gemini_url:
        project.environ |= {"DATABASE_URL": url, "POSTBOX_CREATORS__ENABLED": "true"}
        project.environ |= {
            f"POSTBOX_GEMINI__{key.upper()}": text
            for key, text in gemini.settings(gemini_url).items()
        }
        for _ in range(2):
            project.serve()
        db = await connect(url)
        await db.execute(
            "insert into creators.profiles (platform, external_id, title, description)"
            " select 'youtube', n, 'Creator ' || n, 'Bread recipes' from generate_series(1, $1) n",
            PROFILES,
        )
        await asyncio.to_thread(project.output, "ai:detect-languages", "--limit", str(PROFILES))
        await asyncio.sleep(seconds)
        await asyncio.to_thread(project.close)
        detected = await db.fetchval("select count(language) from creators.profiles")
        await db.close()

    # A minute is fullest when it begins with a request, and emptiest when it begins just after one.
    times = gemini.arrivals
    most = max(sum(start <= at < start + 60 for at in times) for start in times)
    fewest = min(
        sum(start < at <= start + 60 for at in times) for start in times if start + 60 <= times[-1]
    )
    print(
        f"{len(times)} requests and {detected} profiles in {seconds} s; "
        f"{fewest} to {most} in any sliding minute"
    )


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder) / "postgres").running() as url,
    ):
        project = Project(Path(folder))
        try:
            uvloop.run(watch(project, url, int(sys.argv[1]) if sys.argv[1:] else 180))
        finally:
            project.close()


if __name__ == "__main__":
    main()
