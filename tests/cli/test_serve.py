import json
import os
import pty
import re
import signal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psycopg
import pytest

from tests.project import wait_until


def get(host, path, token):
    with urlopen(
        Request(host.url + path, headers={"Authorization": f"Bearer {token}"})
    ) as response:
        return json.load(response)


def test_a_private_database_serves_every_command_and_survives_kill_9(project):
    host = project.serve()
    log = host.log.read_text()
    assert all(
        words in log for words in (host.url, str(project.folder / ".postbox"), "token:create")
    )
    assert "pbx_" not in log
    token = project.output("token:create", "--scope", "read")
    job_id = project.output("dispatch", "Greet", '{"name": "Ada"}', "--delay", "3600")

    host.stop(signal.SIGKILL)
    host = project.serve()
    assert get(host, f"/api/jobs/{job_id}", token)["state"] == "scheduled"

    os.kill(
        int((project.folder / ".postbox/data/postmaster.pid").read_text().split()[0]),
        signal.SIGKILL,
    )
    host.wait_for("started again")
    project.output("dispatch", "Greet", '{"name": "Grace"}')
    host.wait_for("hello Grace")
    assert host.stop() == 0
    assert not (project.folder / ".postbox/data/postmaster.pid").exists()


@pytest.mark.parametrize("schemas", [()])
def test_the_first_start_shows_a_terminal_its_token_and_builds_no_more_than_asked(
    project, database_url
):
    screen, terminal = pty.openpty()
    host = project.serve(stdout=terminal, DATABASE_URL=database_url)
    token = re.search(r"pbx_[\w-]+", os.read(screen, 4096).decode())[0]
    assert get(host, "/api/session", token)["scope"] == "admin"
    with pytest.raises(HTTPError, match="404"):
        get(host, "/api/profiles", token)
    with psycopg.connect(database_url) as connection:
        assert connection.execute("select to_regnamespace('creators')").fetchone() == (None,)
    host.stop()
    os.close(screen)
    os.close(terminal)


def test_sigterm_lets_a_running_job_finish_and_the_log_is_json(project, database_url):
    host = project.serve(DATABASE_URL=database_url)
    job_id = project.output(
        "dispatch", "Greet", '{"name": "Ada", "until": "go"}', DATABASE_URL=database_url
    )
    with psycopg.connect(database_url, autocommit=True, prepare_threshold=None) as connection:

        def state():
            return connection.execute(
                "select state from postbox.jobs where id = %s", [int(job_id)]
            ).fetchone()[0]

        wait_until(lambda: state() == "running")
        host.process.terminate()
        host.wait_for("Stopping")
        (project.folder / "go").touch()
        assert (host.process.wait(), state()) == (0, "succeeded")
    entries = [json.loads(line) for line in host.log.read_text().splitlines()]
    (greeting,) = [entry for entry in entries if entry["message"] == "hello Ada"]
    assert {int(job_id), "Greet", 1} <= set(greeting.values())


def test_ctrl_c_which_also_reaches_child_processes_does_not_fail_their_jobs(project, database_url):
    (project.folder / "shop.py").write_text(
        "import signal, postbox\n"
        "class Render(postbox.Job):\n"
        "    process = True\n"
        "    def handle(self, ctx): signal.raise_signal(signal.SIGINT)\n"
    )
    job = project.output("dispatch", "Render", DATABASE_URL=database_url)
    assert f"Render {job} succeeded" in project.output(
        "queue:work", "--once", DATABASE_URL=database_url
    )
