from dataclasses import fields

import pytest

from postbox import Job, Limit
from postbox.config import ConfigError, build_settings
from postbox.config.queues import LimitSettings
from postbox.service.inventory import take_inventory


class Report(Job):
    queue = "night_shift"
    schedule = "0 3 * * *"
    timeout = 5

    async def handle(self, ctx): ...


def inventory(**tables):
    return take_inventory(build_settings(tables), [Report])


def test_a_job_beats_its_queue_which_beats_its_supervisor():
    supervisors = {"main": {"queues": ["night_shift"], "tries": 9, "timeout": 99}}
    for queues, tries in (({}, 9), ({"night-shift": {"tries": 7, "timeout": 77}}, 7)):
        described = inventory(supervisors=supervisors, queues=queues).registry().describe()
        assert [(job["tries"], job["timeout"]) for job in described if job["name"] == "Report"] == [
            (tries, 5)
        ]


def test_each_queue_is_in_one_pool_and_priority_twins_go_first():
    found = inventory(
        supervisors={"main": {"queues": ["high", "default"]}}, queues={"emails": {"concurrency": 3}}
    )
    queues = found.registry().queues
    groups = {group.name: group for group in found.groups(queues)}
    assert sorted(queue for group in groups.values() for queue in group.queues) == sorted(queues)
    for name in ("imports-youtube", "imports-youtube-video"):
        assert (groups[name].queues, groups[name].balance) == ((f"{name}-priority", name), "strict")
    assert (groups["main"].balance, groups["emails"].concurrency) == ("auto", 3)


def test_a_configured_limit_keeps_the_keys_that_it_leaves_out():
    registry = inventory(limits={"youtube-data": {"daily": 50_000}}).registry()
    limit = registry.limits["youtube-data"]
    assert (limit.daily, limit.timezone, limit.shares["pushes"]) == (
        50_000,
        "America/Los_Angeles",
        20,
    )
    assert registry.configured_limits == {"youtube-data"}
    assert registry.limits["ai-detection"].rate == 15


def test_schedules_can_be_turned_off_and_added():
    tables = {"report": {"enabled": False}, "noon": {"job": "Report", "cron": "0 12 * * *"}}
    schedules = inventory(schedules=tables).registry().schedules
    assert (schedules["Report"].cron, schedules["Report"].enabled) == ("0 3 * * *", False)
    assert schedules["noon"].job == "Report"


def test_a_misspelt_schedule_is_refused():
    with pytest.raises(ConfigError, match="Did you mean Report"):
        inventory(schedules={"Reprot": {"enabled": False}}).registry()


def test_without_creators_only_your_jobs_and_queues_are_left():
    registry = inventory(creators={"enabled": False}).registry()
    assert (list(registry.specs), registry.queues, registry.limits) == (
        ["Report"],
        ["default", "night_shift"],
        {},
    )


async def test_lifespan_may_take_the_box_to_add_middleware(start_service, tmp_path, monkeypatch):
    (tmp_path / "wrapping_jobs.py").write_text(
        "async def lifespan(box):\n"
        "    async def wrap(job, ctx, proceed):\n"
        "        return [ctx.deps, await proceed()]\n"
        "    box.middleware = [wrap]\n"
        "    yield 'own deps'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    service = await start_service(jobs=["wrapping_jobs", Report], creators={"enabled": False})
    job_id = await service.box.dispatch(Report())
    await service.drain()
    assert await service.box.result(job_id) == ["own deps", None]


def test_the_settings_take_each_key_of_a_limit_within_the_engines_bounds():
    assert set(LimitSettings.__struct_fields__) == {field.name for field in fields(Limit)}
    with pytest.raises(ConfigError, match=r"limits\.api: A limit's rate must be"):
        inventory(limits={"api": {"rate": 0}}).registry()
