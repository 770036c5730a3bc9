"""Runs the projects' own tests."""

import psycopg


def assert_test_database_is_gone(postgres, database):
    with psycopg.connect(postgres.url()) as connection:
        query = "select from pg_database where datname = %s"
        assert connection.execute(query, [f"test_{database['NAME']}"]).fetchall() == []


def test_jobs_and_tasks_under_pytest_django(run, postgres, database):
    output = run("-m", "pytest", "-q")
    assert " passed" in output and "skipped" not in output
    assert_test_database_is_gone(postgres, database)


def test_djangos_own_runner_and_a_schema_of_ones_own(run, postgres, database):
    output = run("manage.py", "test", "lab", "--noinput", POSTBOX_DATABASE__SCHEMA="crm")
    assert "Ran 3 tests" in output
    assert_test_database_is_gone(postgres, database)


def test_a_project_without_the_app_gets_no_false_pass(run):
    options = ["-p", "no:cacheprovider", "--ds=settings", "--config-file=/dev/null", "--rootdir=."]
    assert "1 passed" in run("-m", "pytest", *options, "--noconftest", folder="without_app")
