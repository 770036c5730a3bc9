import os

import pytest


@pytest.mark.parametrize(
    ("url", "passed_on"),
    [
        ("postgresql://me:a%2Fb@127.0.0.1:1/app", "postgresql://me@127.0.0.1:1/app"),
        ("postgresql://127.0.0.1:1/app?password=a%2Fb&user=me", "postgresql://127.0.0.1:1/app?user=me"),
        ("postgresql://127.0.0.1:1/app?user=me&password=a%2Fb", "postgresql://127.0.0.1:1/app?user=me&"),
    ],
)
def test_the_password_reaches_psql_by_the_environment_and_not_the_command_line(project, url, passed_on):
    psql = project.folder / "psql"
    psql.write_text('#!/bin/sh\necho "$PGPASSWORD" "$@"')
    psql.chmod(0o700)
    path = f"{project.folder}{os.pathsep}{os.defpath}"
    assert project.output("database:shell", DATABASE_URL=url, PATH=path) == f"a/b --dbname={passed_on}"
