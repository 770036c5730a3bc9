"""Turning 10,000 channel ids into watched profiles must cost at most 250 units and take under 30
s.
"""

import time

import anyio
import uvloop

from benchmarks.collectors.server import running_server
from postbox.access.tokens import create_token
from postbox.handlers.youtube.standin import YouTubeStandIn
from postbox.testing.servers import serve

CHANNELS = 10_000
ABOUT = (
    "Weekly videos on topic{0} and subject{1}, filmed in town{2}. "
    "Also at https://instagram.com/creator{0}"
)


async def main() -> None:
    youtube = YouTubeStandIn()
    ids = [
        youtube.add_channel(f"creator{n}", description=ABOUT.format(n, n % 500, n % 40)).id
        for n in range(CHANNELS)
    ]
    async with serve(youtube.app) as url:
        config = "[youtube]\n" + "".join(
            f'{key} = "{value}"\n' for key, value in youtube.settings(url).items()
        )
        async with running_server(config) as server:
            server.session.headers["Authorization"] = (
                f"Bearer {(await create_token(server.db, 'admin'))[1]}"
            )
            started = time.perf_counter()
            async with server.session.post(
                f"{server.url}/api/imports", json={"urls": ids}
            ) as response:
                run = await response.json()
            while run.get("state") != "finished":
                await anyio.sleep(0.1)
                async with server.session.get(f"{server.url}/api/imports/{run['id']}") as response:
                    run = await response.json()
            seconds = time.perf_counter() - started
            units = youtube.api.units()
            tracked = await server.db.fetchval(
                "select count(*) from creators.profiles where tracked"
            )
    print(
        f"{tracked:,} of {CHANNELS:,} watched after {seconds:.1f} s (target: 30), "
        f"for {units} units (target: 250)"
    )


if __name__ == "__main__":
    uvloop.run(main())
