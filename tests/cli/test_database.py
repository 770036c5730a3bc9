import os
import subprocess
import sys

import pytest

from postbox.database import DatabaseSetupError, programs
from postbox.database.clients import run_client


def fake_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}")
    path.chmod(0o700)
    return path


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:a%2Fb@127.0.0.1:1/app?sslpassword=key",
        "postgresql+asyncpg://127.0.0.1:1/app?password=a%2Fb&user=me&sslpassword=key",
    ],
)
def test_no_password_reaches_a_clients_command_line(tmp_path, url):
    psql = fake_program(tmp_path / "psql", 'echo "$PGPASSWORD" "$@"; tail -1 "$PGSERVICEFILE"')
    printed = run_client(psql, url, [], capture_output=True, text=True).stdout
    assert printed == "a/b --dbname=postgresql://\nsslpassword=key\n"


def test_psql_takes_the_urls_that_postbox_takes(project, database_url):
    url = database_url.replace("postgresql:", "postgresql+asyncpg:") + "&search_path=a,+b"
    assert project.output("database:shell", "-Atc", "show search_path", DATABASE_URL=url) == "a, b"


def test_the_client_fits_the_server_or_the_one_to_install_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "_PLACES", [f"{str(tmp_path)[1:]}/*"])
    with pytest.raises(DatabaseSetupError, match=r"pg_dump is not installed.*client-18"):
        programs.find_client("pg_dump", 18)

    for version in (15, 17):
        fake_program(tmp_path / str(version) / "pg_dump", f"echo '(PostgreSQL) {version}.1'")
    assert programs.find_client("pg_dump", 15).parent.name == "15"
    assert programs.find_client("pg_dump", 16).parent.name == "17"
    with pytest.raises(DatabaseSetupError, match=r"pg_dump is version 17.*client-18"):
        programs.find_client("pg_dump", 18)


def test_a_backup_goes_through_pipes(project, database_url):
    job = project.output("dispatch", "Greet", '{"name": "Ada"}', DATABASE_URL=database_url)

    def postbox(command, url, backup=None):
        return subprocess.run(
            [sys.executable, "-m", "postbox", command, "-"],
            cwd=project.folder,
            env={"PATH": os.environ["PATH"], "DATABASE_URL": url},
            input=backup,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout

    postbox("database:restore", "", postbox("database:dump", database_url))
    assert f"Greet {job} succeeded" in project.output("queue:work", "--once")


def test_a_backup_comes_back_into_a_new_private_database_but_never_over_data(project, database_url):
    job = project.output("dispatch", "Greet", '{"name": "Ada"}', DATABASE_URL=database_url)
    project.output("database:dump", "postbox.dump", DATABASE_URL=database_url)

    project.output("database:restore", "postbox.dump")
    assert f"Greet {job} succeeded" in project.output("queue:work", "--once")

    for file, cause in (
        ("postbox.dump", "the database is not empty"),
        ("shop.py", "appear to be a valid"),
    ):
        result = project.run("database:restore", file, DATABASE_URL=database_url)
        (line,) = result.stderr.splitlines()
        assert result.returncode == 1 and cause in line
