import os
import re
import shlex
import subprocess
import sys

import pytest

from postbox import Context, Job
from scripts.reference import load_commands
from tests.guides.pages import DOCS, blocks

GUIDES = [
    DOCS / f"{name}.md"
    for name in (
        "jobs",
        "flows",
        "steps",
        "limits",
        "workers",
        "testing",
        "laravel",
        "celery",
        "django",
        "first-steps",
    )
]


@pytest.mark.parametrize(
    "name", ["jobs", "flows", "steps", "order", "limits", "workers", "fastapi", "tracing"]
)
def test_a_pages_examples_run_and_their_assertions_hold(name, database_url):
    command = [sys.executable, "-m", "tests.guides.pages", name]
    environ = os.environ | {"DATABASE_URL": database_url}
    result = subprocess.run(command, cwd=DOCS.parent, env=environ, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[0]) > 0


def test_every_command_that_the_guides_name_exists_and_takes_those_options():
    commands = load_commands()
    for page in [*GUIDES, DOCS.parent / "examples" / "README.md"]:
        assert (
            set(re.findall(r"\b(?:queue|horizon|limit|schedule|make):[a-z-]+", page.read_text()))
            <= commands.keys()
        )
        for line in re.findall(r"(?m)(?:^|&& )postbox ([^&\n]+)", "".join(blocks(page, "sh"))):
            name, *arguments = shlex.split(line)
            commands[name].make_context(name, arguments)


def test_the_guide_names_every_setting_of_a_job_and_every_method_of_its_context():
    methods = [
        name
        for name, value in vars(Context).items()
        if callable(value) and not name.startswith("_")
    ]
    settings = [name for name in Job.__annotations__ if not name.startswith("_")]
    assert [
        name for name in settings + methods if not re.search(rf"`{name}\b", GUIDES[0].read_text())
    ] == []


async def test_the_readmes_example_runs(database_url, db):
    (example,) = blocks(DOCS.parent / "README.md", "python")
    subprocess.run(
        [sys.executable, "-c", example], env=os.environ | {"DATABASE_URL": database_url}, check=True
    )
    assert await db.fetchval("select count(*) from postbox.jobs where state = 'succeeded'") == 3


def test_every_link_between_pages_leads_to_a_file():
    pages = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
