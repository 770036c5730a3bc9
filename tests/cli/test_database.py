import os

import pytest


@pytest.mark.parametrize(
    ("url", "passed_on"),
    [
        ("postgresql://me:a%2Fb@127.0.0.1:1/app", "postgresql://me@127.0.0.1:1/app"),
        (
            "postgresql://127.0.0.1:1/app?password=a%2Fb&user=me",
            "postgresql://127.0.0.1:1/app?user=me",
        ),
        (
            "postgresql://127.0.0.1:1/app?user=me&password=a%2Fb",
            "postgresql://127.0.0.1:1/app?user=me&",
        ),
    ],
)
def test_the_password_reaches_psql_by_the_environment_and_not_the_command_line(
    project, url, passed_on
):
    psql = project.folder / "psql"
    psql.write_text('#!/bin/sh\necho "$PGPASSWORD" "$@"')
    psql.chmod(0o700)
    path = f"{project.folder}{os.pathsep}{os.defpath}"
    assert (
        project.output("database:shell", DATABASE_URL=url, PATH=path) == f"a/b --dbname={passed_on}"
    )


def test_a_backup_comes_back_into_a_new_private_database_but_never_over_data(project, database_url):
    job = project.output("dispatch", "Greet", '{"name": "Ada"}', DATABASE_URL=database_url)
    project.output("database:dump", "postbox.dump", DATABASE_URL=database_url)

    project.output("database:restore", "postbox.dump")
    assert f"Greet {job} succeeded" in project.output("queue:work", "--once")

    for file, cause in (
        ("postbox.dump", "the database is not empty"),
        ("shop.py", "valid archive"),
    ):
        result = project.run("database:restore", file, DATABASE_URL=database_url)
        (line,) = result.stderr.splitlines()
        assert result.returncode == 1 and cause in line
