"""Adds a platform to a copy of the source, as docs/architecture.md says, and runs that copy."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg

import postbox
from postbox.handlers import platforms
from tests.project import wait_until

SOURCE = Path(postbox.__file__).parent
HANDLERS = SOURCE / "handlers"


def add_chirp(source):
    shutil.copytree(Path(__file__).with_name("chirp"), source / "handlers/chirp")
    registry = source / "handlers/platforms/__init__.py"
    registry.write_text(registry.read_text().replace("NAMES = (", 'NAMES = ("chirp", '))


def test_a_third_platform_is_imported_refreshed_related_and_ranked(project, database_url, tmp_path):
    add_chirp(shutil.copytree(SOURCE, tmp_path / "source/postbox"))
    project.environ |= {
        "PYTHONPATH": str(tmp_path / "source"),
        "DATABASE_URL": database_url,
        "POSTBOX_CREATORS__ENABLED": "true",
    }
    token = project.output("token:create", "--name", "test", "--scope", "admin")
    host = project.serve()

    def call(method, path):
        headers = {"Authorization": f"Bearer {token}"}
        with urlopen(Request(host.url + path, method=method, headers=headers)) as reply:
            return json.load(reply)

    def show_on_chirp(when, **followers):
        bio = "Also at chirp.example/wren"
        shown = {
            name: {"followers": count, "description": bio, "observed_at": when.isoformat()}
            for name, count in followers.items()
        }
        (project.folder / "chirp.json").write_text(json.dumps(shown))

    def wait_for_jobs():
        # Detecting a language waits for a key that this test does not give.
        unfinished = "select from postbox.jobs where finished_at is null and name ~ 'Chirp|Related'"
        with psycopg.connect(database_url, autocommit=True) as connection:
            wait_until(lambda: not connection.execute(unfinished).rowcount)

    now = datetime.now(UTC)
    show_on_chirp(now - timedelta(days=7), wren=1000, finch=2000)
    (project.folder / "list.csv").write_text("Chirp\n@wren\nhttps://chirp.example/Finch\n")
    imported = json.loads(project.output("import", "list.csv", "--json"))
    wren, finch = [item["profile_id"] for item in imported if item["state"] == "done"]

    show_on_chirp(now, wren=1700, finch=2100)
    for profile_id in (wren, finch):
        call("POST", f"/api/profiles/{profile_id}/refresh")
    wait_for_jobs()
    listed = call("GET", "/api/profiles?platform=chirp")["items"]
    assert {one["handle"]: one["followers"] for one in listed} == {"wren": 1700, "finch": 2100}
    assert [one["id"] for one in call("GET", f"/api/profiles/{finch}/related")["items"]] == [wren]

    project.output("pipeline:run", "--date", str(now.date()))
    ranked = call("GET", "/api/leaderboards?metric=gain&period=7")["items"]
    assert [(one["profile_id"], one["value"]) for one in ranked] == [(wren, 700), (finch, 100)]
    assert "Chirp" in [one["title"] for one in call("GET", "/api/platforms")["items"]]


def test_no_other_topic_names_a_platform():
    # The demo shows both platforms, and migrations are a record of the past.
    may_name = {*platforms.NAMES, "demo", "migrations"}
    # These list every topic's settings, commands, pages and queues.
    may_name |= {"app.py", "queues.py"}
    # A queue that all platforms share has kept its documented name.
    naming = re.compile(rf"(?<!imports-)(?:{'|'.join(platforms.NAMES)})", re.I)
    found = [
        f"{path.relative_to(HANDLERS)}: {line}"
        for path in HANDLERS.rglob("*")
        if path.suffix in (".py", ".sql", ".js", ".j2")
        and not path.name.startswith(platforms.NAMES)  # as in functions/
        and path.relative_to(HANDLERS).parts[0] not in may_name
        for line in path.read_text().splitlines()
        if naming.search(line) and not line.startswith("NAMES = ")
    ]
    assert found == []
