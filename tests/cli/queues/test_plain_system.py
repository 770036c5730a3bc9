"""With [creators] enabled = false, nothing of the creators is left."""

import json
import re

import click
import pytest
from click.testing import CliRunner

from postbox.cli.main import build_commands
from postbox.config import build_settings
from postbox.http.tables import find_routes
from scripts.reference import load_commands
from tests.cli.queues.shop import Say

# These run until they are stopped, or start other programs.
LASTING = {
    "serve",
    "demo",
    "horizon",
    "horizon:listen",
    "queue:work",
    "queue:listen",
    "database:shell",
    "health",
}


@pytest.mark.parametrize("schemas", [()])
def test_there_are_no_built_in_tables_jobs_queues_limits_or_schedules(run, box):
    run("migrate")
    run("queue:work --stop-when-empty")
    query = (
        "select array_agg(distinct schemaname order by schemaname) from "
        "pg_tables where schemaname !~ '^(pg_|inf)'"
    )
    assert box.call(lambda box: box.db.fetchval(query)) == ["access", "postbox"]

    def names(command):
        return {row["name"] for row in json.loads(run(f"{command} --json"))}

    assert names("job:list") == {"Say", "Break", "Brittle", "Single", "Linger", "CallApi", "Report"}
    assert (names("queue:status"), names("limit:list"), names("schedule:list")) == (
        {"default", "api"},
        {"api"},
        {"Report"},
    )


def test_every_command_works_or_says_in_plain_words_why_not(run, project, monkeypatch):
    monkeypatch.setenv("POSTBOX_CREATORS__ENABLED", "false")
    commands = load_commands()
    unplanned = {}
    environ = project.environ | {"POSTBOX_JOBS": Say.__module__}
    for name in sorted(commands.keys() - LASTING):
        arguments = [name]
        for parameter in commands[name].params:
            value = str(getattr(parameter.type, "choices", ["1"])[0])
            if parameter.required:
                arguments += (
                    [value] if isinstance(parameter, click.Argument) else [parameter.opts[0], value]
                )
        output = CliRunner().invoke(build_commands(), arguments, env=environ).output
        if re.search("traceback|does not exist", output, re.IGNORECASE):
            unplanned[name] = output
    assert unplanned == {}
    assert "creators.enabled is false" in run("profiles:list", status=2)


async def test_the_job_pages_answer_and_the_creators_pages_are_gone(start_service):
    service = await start_service(jobs=[Say], creators={"enabled": False})
    async with service.client.post(
        "/api/jobs", json={"name": "Say", "args": {"text": "hi"}}
    ) as reply:
        job = (await reply.json())["id"]
    await service.drain()
    assert await service.box.result(job) == "hi"

    expected = {}
    found = {}
    links = set()
    own = {route.path for routes in find_routes(()) for route in routes.table}
    for routes in find_routes(build_settings({}).installed):
        for path in (
            route.plain_path
            for route in routes.table
            if route.method == "GET" and "{" not in route.path
        ):
            async with service.client.get(path) as reply:
                expected[path] = 200 if path in own else 404
                found[path] = reply.status
                links |= set(re.findall(r'href="(/[^"?#]*)', await reply.text()))
    assert found == expected and (found["/"], found["/api/profiles"]) == (200, 404)
    assert "/queues" in links and not [link for link in links if found.get(link) == 404]
