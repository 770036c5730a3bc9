"""The framework knows no application."""

import re
import tomllib
from pathlib import Path

import pytest

from postbox.config import ConfigError, build_settings, load_settings
from postbox.handlers.app import app as creators

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "postbox"
OFF = {"creators": {"enabled": False}}


def test_outside_handlers_one_line_names_creators_and_none_names_a_platform():
    files = [
        file
        for file in PACKAGE.rglob("*")
        if file.is_file() and not {"handlers", "__pycache__"} & {*file.relative_to(PACKAGE).parts}
    ]
    assert {".py", ".sql", ".js", ".html"} <= {file.suffix for file in files}
    found = [
        (file.relative_to(PACKAGE).as_posix(), line)
        for file in files
        for line in file.read_text().splitlines()
        if re.search("creator|youtube|instagram", line, re.IGNORECASE)
    ]
    assert found == [("config/apps.py", 'BUILT_IN = {"creators": "handlers"}')]


def test_help_shows_the_creators_commands_only_while_they_are_on(project):
    names = {name for summaries in creators.commands.values() for name in summaries}

    def listed(*arguments, **environ):
        return set(re.findall(r"(?m)^  (\S+)", project.output(*arguments, **environ)))

    assert names <= listed("--help", POSTBOX_CREATORS__ENABLED="true")
    assert not names & listed("--help")
    del project.environ["POSTBOX_CREATORS__ENABLED"]
    (project.folder / "plain.toml").write_text("[creators]\nenabled = false")
    assert not names & listed("--help", "--config", "plain.toml")


def test_with_creators_off_none_of_their_code_is_imported(project, database_url):
    project.environ |= {"DATABASE_URL": database_url, "PYTHONVERBOSE": "1"}
    (project.folder / "config.toml").write_text((ROOT / "config.toml").read_text())
    host = project.serve()
    logs = [project.run(command).stderr for command in ("--help", "job:list", "doctor")]
    host.stop()
    for log in [*logs, host.log.read_text()]:
        assert "import 'postbox.config.apps'" in log
        assert "postbox.handlers" not in log


def test_with_creators_off_their_settings_are_passed_over_and_mistakes_are_not():
    uncommented = re.sub(r"(?m)^# (?=\w+ = |\[)", "", (ROOT / "config.toml").read_text())
    values = tomllib.loads(uncommented)
    settings = build_settings(values | OFF)
    assert "youtube" in values and not hasattr(settings, "youtube")
    assert "per_hour" in values["mail"] and not hasattr(settings.mail, "per_hour")
    with pytest.raises(ConfigError, match="Unknown setting htpp"):
        build_settings({"htpp": {}} | OFF)
    with pytest.raises(ConfigError, match=r"Unknown setting mail\.per_day"):
        build_settings({"mail": {"per_day": 1}} | OFF)


@pytest.mark.parametrize("text", ["false", "False", "0"])
def test_a_variable_turns_them_off_too(text):
    environ = {"POSTBOX_CREATORS__ENABLED": text, "POSTBOX_YOUTUBE__API_KEY": "unread"}
    assert load_settings(ROOT / "config.toml", environ).installed == ()


def test_a_switch_that_is_neither_on_nor_off_is_refused():
    with pytest.raises(ConfigError, match=r"Wrong value for creators\.enabled"):
        build_settings({"creators": {"enabled": "no"}})
