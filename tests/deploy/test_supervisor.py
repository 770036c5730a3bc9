import getpass
import os
import re
import signal
import subprocess
from pathlib import Path

from tests.project import COMMAND, free_port, wait_until

UNIT = Path(__file__).parents[2] / "deploy" / "supervisor.conf"


def test_supervisor_restarts_a_killed_service_and_stops_it_gracefully(
    project, database_url, require_program
):
    folder = project.folder
    log = project.folder / "postbox.log"
    (folder / "database-url").write_text(f"{database_url}\n")
    unit = (
        UNIT.read_text()
        .replace("/opt/postbox/bin/postbox", COMMAND)
        .replace("/etc/postbox", str(folder))
    )
    unit = unit.replace("/var/log/postbox.log", str(log)).replace(
        "user=postbox", f"user={getpass.getuser()}"
    )
    (folder / "supervisord.conf").write_text(f"[supervisord]\nnodaemon=true\nsilent=true\n{unit}")
    log.touch()
    environ = project.environ | {"POSTBOX_HTTP__PORT": str(free_port())}

    command = [require_program("supervisord"), "-c", "supervisord.conf"]
    with subprocess.Popen(command, cwd=folder, env=environ) as supervisor:
        try:
            wait_until(lambda: "Listening" in log.read_text())
            assert project.output("health", **environ) == "ready"
            os.kill(
                int(
                    re.search(
                        r"'postbox' with pid (\d+)", (folder / "supervisord.log").read_text()
                    )[1]
                ),
                signal.SIGKILL,
            )
            project.output("dispatch", "Greet", '{"name": "Ada"}', DATABASE_URL=database_url)
            wait_until(lambda: "hello Ada" in log.read_text())
        finally:
            supervisor.terminate()
    assert "stopped: postbox (exit status 0)" in (folder / "supervisord.log").read_text()
    assert project.run("health", **environ).returncode == 1
