import subprocess
import sys

import psycopg

USERS_TESTS = """
import pytest
from shop import Greet

@pytest.mark.parametrize("again", range(2))
def test_each_test_has_a_database_and_a_clock_of_its_own(postbox, again):
    postbox.assert_nothing_dispatched()
    postbox.deps = {"greeting": "hi"}
    postbox.dispatch(Greet(name="you"), delay=60)
    postbox.drain(wait=True)
    postbox.assert_dispatched(Greet, state="succeeded")

def test_that_fails(postbox):
    postbox.assert_dispatched(Greet)
"""


def test_a_users_pytest_finds_the_fixtures_and_their_jobs_and_leaves_no_database(project, postgres):
    (project.folder / "test_shop.py").write_text(USERS_TESTS)
    environ = project.environ | {"DATABASE_URL": "postgresql://127.0.0.1:1/never_used"}
    environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = (
        "1"  # others are slow; `-p` finds ours by its entry point
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "postbox",
        f"--postbox-server={postgres.url()}",
    ]
    output = subprocess.run(
        command, cwd=project.folder, env=environ, capture_output=True, text=True
    ).stdout

    assert "1 failed, 2 passed" in output, output
    assert "Expected at least 1 of Greet, but found 0" in output and "harness.py" not in output
    with psycopg.connect(postgres.url()) as connection:
        assert not connection.execute(
            "select from pg_database where datname like 'postbox_test%'"
        ).rowcount


def test_loading_the_plugin_imports_nothing_heavy():
    script = "import sys, postbox.testing.plugin; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "postbox.testing.plugin" in loaded and not {
        "asyncpg",
        "msgspec",
        "uvloop",
        "aiohttp",
    } & set(loaded)
