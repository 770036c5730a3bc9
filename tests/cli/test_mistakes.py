import socket

import click
import pytest

from postbox.cli.errors import explain
from postbox.database.private import PrivateServer


def one_line(result):
    assert result.returncode in (1, 2) and result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["srve"], "Did you mean serve?"),
        (["worker"], "Did you mean queue:work?"),
        (["version"], "Did you mean --version?"),
        (["database:restore", "postbox.dump"], "'postbox.dump' does not exist"),
        (["queue:work", "--max-time=1h"], "'1h' is not a number."),
        (["queue:why", "#1"], "'#1' is not a whole number."),
        (["job", "list"], "Did you mean job:list?"),
        (["job:list", "--jsno"], "Did you mean '--json'?"),
        (["token:create"], "Missing option '--scope'. Choose from: admin, read"),
        (["token:list"], "There is no database here"),
        (["--config", "other.toml", "job:list"], "Cannot read other.toml"),
        (["job:list", "--config", "shop.py"], "shop.py is not valid TOML"),
    ],
)
def test_a_mistyped_command_gets_one_line(project, arguments, expected):
    assert expected in one_line(project.run(*arguments))
    assert not (project.folder / ".postbox").exists()


@pytest.mark.parametrize(
    ("environ", "expected"),
    [
        (
            {"DATABASE_URL": "postgresql://me:hunter22@127.0.0.1:1/app"},
            "Cannot reach the database at 127.0.0.1:1/app",
        ),
        (
            {"DATABASE_URL": "postgresql://me:hunter22/x@127.0.0.1:1/app"},
            "The database URL is malformed",
        ),
        ({"POSTBOX_DATABASE__PRIVATE": "false"}, "Set DATABASE_URL"),
        ({"POSTBOX_JOBS": "shp"}, "No module named 'shp'"),
        ({"POSTBOX_JOBS": "./shop.py"}, "write 'shop'"),
        (
            {"POSTBOX_JOBS": "broken"},
            "ZeroDivisionError: division by zero (FOLDER/broken.py, line 2)",
        ),
        ({"POSTBOX_SCHEDULES__GREET__CRON": "often"}, "Bad cron line 'often'"),
    ],
)
def test_serve_refuses_a_broken_set_up_in_one_line(project, environ, expected):
    (project.folder / "broken.py").write_text("\n1 / 0")
    line = one_line(project.run("serve", "--port", "0", **environ))
    assert expected.replace("FOLDER", str(project.folder)) in line and "hunter22" not in line
    assert not (project.folder / ".postbox").exists()


def test_a_busy_port_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is already in use" in one_line(
            project.run("serve", "--port", str(port))
        )


def test_dispatch_names_a_wrong_job_or_field(project, database_url):
    project.environ["DATABASE_URL"] = database_url
    assert "Greet" in one_line(project.run("dispatch", "Gret"))
    assert "`jobs` in the settings" in one_line(project.run("dispatch", "Unlisted"))
    assert "name" in one_line(project.run("dispatch", "Greet", '{"name": 1}'))
    assert "Quote it for the shell" in one_line(project.run("dispatch", "Greet", "{name:Ada}"))
    assert "1 MiB" in one_line(
        project.run("dispatch", "Greet", "-", input='{"name": "%s"}' % ("a" * 2**20))
    )


@pytest.mark.parametrize(
    "command", [["dispatch", "Greet", '{"name": "Ada"}'], ["queue:work", "--once"]]
)
def test_a_mistyped_queue_gets_a_warning(project, database_url, command):
    result = project.run(*command, "--queue=greetigns", DATABASE_URL=database_url)
    assert (
        result.returncode == 0
        and "Unknown queue 'greetigns'. Did you mean 'greetings'?" in result.stderr
    )


def test_make_job_fills_in_the_line_of_the_sample_settings(project):
    (project.folder / "config.toml").write_text("# Settings\n# jobs = []  # Modules\n")
    project.output("make:job", "Welcome")
    assert (
        project.folder / "config.toml"
    ).read_text() == '# Settings\njobs = ["jobs"]  # Modules\n'


def test_a_database_that_stops_answering_is_named_with_the_cause():
    assert explain(TimeoutError(), click.Context(click.Command("any"))).message.endswith(
        "went away: TimeoutError"
    )


def test_help_is_also_a_word(project):
    assert project.output("help", "serve").startswith("Usage: postbox serve")


def test_the_url_of_a_stopped_private_database_comes_with_a_warning(project):
    server = PrivateServer(project.folder / ".postbox", durable=False)
    with server.running():
        assert project.run("database:url").stderr == ""
    result = project.run("database:url")
    assert result.stdout.strip() == server.url() and "is stopped" in result.stderr


def test_your_own_job_is_dispatched_without_importing_the_built_in_ones(project, database_url):
    project.environ |= {"DATABASE_URL": database_url, "POSTBOX_CREATORS__ENABLED": "true"}
    project.environ |= {
        "POSTBOX_SCHEDULES__RUNPIPELINE__ENABLED": "false",
        "PYTHONPROFILEIMPORTTIME": "1",
    }
    for arguments, imported in ((["Greet", '{"name": "Ada"}'], False), (["RunPipeline"], True)):
        result = project.run("dispatch", *arguments)
        assert (
            result.stdout.strip().isdecimal(),
            "postbox.handlers.profiles.store" in result.stderr,
        ) == (
            True,
            imported,
        )


def test_help_imports_nothing_heavy(project):
    imported = project.run("--help", PYTHONPROFILEIMPORTTIME="1").stderr.split()
    assert "click" in imported
    assert not {"asyncio", "asyncpg", "aiohttp", "msgspec", "rich"} & set(imported)
