"""Django is set up once in a process, so these tests run whole projects in others."""

import json
import os
import subprocess
from pathlib import Path

import psycopg
import pytest

HERE = Path(__file__).parent
DJANGO6 = HERE.parents[2] / ".venv/django6/bin/python"
collect_ignore = ["project", "without_app"]


@pytest.fixture
def schemas():
    return ()


@pytest.fixture
def python():
    """One that has Django 6. Without it the test is skipped, except in CI."""
    if not DJANGO6.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `make django6` first")
    return DJANGO6


@pytest.fixture
def database(postgres, database_url):
    """Its entry in DATABASES. Django makes test databases, so this is never through a pooler."""
    name = psycopg.conninfo.conninfo_to_dict(database_url)["dbname"]
    parts = psycopg.conninfo.conninfo_to_dict(postgres.url(name))
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": parts.pop("dbname"),
        "USER": parts.pop("user"),
        "CONN_MAX_AGE": None,
        "OPTIONS": parts,
    }


@pytest.fixture
def run(python, database):
    """Gives a function that runs Python in a project's folder, and returns all that it printed."""

    def run(*arguments, folder="project", status=0, **variables):
        environ = {"PATH": os.environ["PATH"], "LAB_DATABASE": json.dumps(database)}
        result = subprocess.run(
            [python, *arguments],
            cwd=HERE / folder,
            env=environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=100,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    return run
