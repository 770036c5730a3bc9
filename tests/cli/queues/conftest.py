import shlex
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from postbox.cli.main import build_commands
from postbox.testing.harness import Harness
from tests.cli.queues import shop
from tests.project import COMMAND, wait_until

JOBS = [shop.Say, shop.Break, shop.Brittle, shop.Single, shop.Linger, shop.CallApi, shop.Report]


@pytest.fixture
def schemas():
    return ("postbox", "access")


@pytest.fixture
def box(database_url):
    with Harness(database_url, jobs=JOBS, limits=shop.LIMITS) as harness:
        yield harness


@pytest.fixture
def project(project, database_url):
    shutil.copy(shop.__file__, project.folder)
    project.environ["DATABASE_URL"] = database_url
    return project


@pytest.fixture
def run(project, monkeypatch):
    """Runs a command line in this process, which is many times quicker.

    Gives all that it printed.
    """
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("postbox.logs.configure_logging", lambda settings: None)
    commands = build_commands()
    environ = project.environ | {"POSTBOX_JOBS": shop.__name__}

    def run(line, *, answer=None, status=0):
        result = CliRunner().invoke(commands, shlex.split(line), input=answer, env=environ)
        assert result.exit_code == status, result.output
        return result.output

    return run


class Started(subprocess.Popen):
    def __init__(self, project, line, log):
        self.log = log
        with log.open("w") as file:
            arguments = [COMMAND, *shlex.split(line)]
            super().__init__(
                arguments, cwd=project.folder, env=project.environ, stdout=file, stderr=file
            )

    def wait_for(self, text, times=1):
        wait_until(lambda: self.log.read_text().count(text) >= times or self.poll() is not None)
        assert self.log.read_text().count(text) >= times, self.log.read_text()


@pytest.fixture
def start(project):
    """Starts a command line as a real process."""
    started = []

    def start(line):
        started.append(Started(project, line, project.folder / f"{len(started)}.log"))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait(40)
