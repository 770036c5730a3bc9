import os
import re
import signal
import subprocess
import sys

import aiohttp

from tests.handlers.test_catalogue import CATALOGUE
from tests.http.api.support import until


async def test_the_demo_runs_every_built_in_job_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "config.toml").write_text("not even TOML")
    demo = subprocess.Popen(
        [sys.executable, "-m", "postbox", "demo", "--port", "0"],
        cwd=tmp_path,
        env={**os.environ, "DATABASE_URL": "postgresql://127.0.0.1:1/none"},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        output = ""
        while "Ctrl-C" not in output:
            line = demo.stdout.readline()
            assert line, output
            output += line
        url, token = re.search(r"Dashboard: (\S+)\nAdmin token: (\S+)", output).groups()

        async with aiohttp.ClientSession(
            url, headers={"Authorization": f"Bearer {token}"}
        ) as client:

            async def items(path, **query):
                return (await (await client.get(path, params=query, raise_for_status=True)).json())[
                    "items"
                ]

            assert [
                name
                for name in CATALOGUE
                if not await items("/api/jobs", name=name, state="succeeded")
            ] == []
            failed = await items("/api/jobs", state="failed")
            assert [job["name"] for job in failed] == ["ChargeCard"] * 2  # on purpose
            assert await until(lambda: items(f"/api/jobs/{failed[0]['id']}/logs"))
            assert [tag["failed"] for tag in await items("/api/monitored-tags")] == [1]
            assert len(await items("/api/workspaces/1/rollups")) >= 60
            languages = {
                profile["handle"]: profile["language"] for profile in await items("/api/profiles")
            }
            assert languages["mirabackt"] == languages["mira.backt"] == "de"
    finally:
        demo.send_signal(signal.SIGINT)
        demo.communicate()

    assert "made up" in output
    assert demo.returncode == 0
    assert [file.name for file in tmp_path.iterdir()] == ["config.toml"]
