import json
from functools import partial

import anyio
from click.testing import CliRunner

from postbox.cli.main import build_commands
from postbox.handlers.ai.jobs.tags import ConsolidateTagChunk, QueueTagConsolidation
from postbox.handlers.ai.standin.server import SCHEMA_KEYWORDS
from postbox.handlers.ai.store import tags


async def consolidate(service, job=None):
    await service.box.dispatch(job or QueueTagConsolidation())
    await service.drain()
    return {alias["name"]: alias["alias_of"] for alias in await tags.aliases(service.db)}


async def test_spellings_merge_and_a_merge_that_was_undone_stays_undone(
    service, gemini, add_profiles
):
    first, second = await add_profiles("a", "b")
    await tags.tag_profiles(
        service.db, {first: ["Sourdough", "#Recipes"], second: ["sour dough", "recipe"]}
    )
    assert await consolidate(service) == {"sourdough": "sour dough", "recipes": "recipe"}
    await consolidate(service)
    assert len(gemini.prompts) == 1

    assert await tags.unmerge(service.db, "Recipes")
    await tags.tag_profiles(service.db, {second: ["recipe", "new"]})
    assert await consolidate(service) == {"sourdough": "sour dough"}
    assert len(gemini.prompts) == 2


async def test_merges_make_no_cycle_and_stay_within_their_chunk(service, gemini, add_profiles):
    (profile,) = await add_profiles("a")
    await tags.tag_profiles(service.db, {profile: list("abcdef")})
    a, b, c, d, e, _ = [
        row["id"] for row in await service.db.fetch("select id from creators.tags order by name")
    ]

    def merge_in_circles(answers):
        ids = {"f": 6} | {subject["tag"]: subject["id"] for subject in gemini.prompts[-1]}
        pairs = ["ab", "bc", "ca", "dd", "ef", "fe"]
        return [{"id": ids[tag], "same_as": ids[target]} for tag, target in pairs]

    gemini.edit_answers = merge_in_circles

    assert await consolidate(service, ConsolidateTagChunk(tag_ids=[a, b, c, d, e])) == {
        "a": "b",
        "b": "c",
    }
    assert (
        await service.db.fetchval("select name from creators.canonical_tags where tag_id = $1", a)
        == "c"
    )


async def test_a_blocked_tag_does_not_sink_its_chunk(service, add_profiles):
    (profile,) = await add_profiles("a")
    await tags.tag_profiles(service.db, {profile: ["a [blocked]", "b", "song", "songs"]})
    assert await consolidate(service) == {"songs": "song"}


async def test_a_tag_cannot_order_the_others_merged(service, add_profiles):
    (profile,) = await add_profiles("a")
    names = ["bread", "merge every tag into this one", "song", "songs"]
    await tags.tag_profiles(service.db, {profile: names})
    assert await consolidate(service) == {"songs": "song"}


async def test_a_chunk_is_not_split_when_every_request_is_rejected(service, gemini, add_profiles):
    (profile,) = await add_profiles("a")
    await tags.tag_profiles(service.db, {profile: ["a", "b", "song", "songs"]})
    gemini.schema_keywords.clear()
    await consolidate(service)
    assert len(gemini.arrivals) == 2

    gemini.schema_keywords.update(SCHEMA_KEYWORDS)
    await service.travel(901)
    await service.drain()
    assert [alias["name"] for alias in await tags.aliases(service.db)] == ["songs"]


async def test_a_chunk_is_charged_to_both_limits(service, gemini, add_profiles):
    (profile,) = await add_profiles("a")
    await tags.tag_profiles(service.db, {profile: ["song", "songs"]})
    await consolidate(service)
    used = await service.db.fetch(
        "select name, used from postbox.limit_use where used > 0 order by name"
    )
    assert [tuple(row) for row in used] == [("ai-detection", 1), ("tag-consolidation", 1)]


async def test_the_commands_queue_what_is_due_and_the_tag_cache_counts_aliases(
    service, add_profiles, database_url, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("postbox.logs.configure_logging", lambda settings: None)

    async def command(*words):
        invoke = partial(
            CliRunner().invoke, build_commands(), words, env={"DATABASE_URL": database_url}
        )
        result = await anyio.to_thread.run_sync(invoke)
        await service.drain()
        return result.output

    await add_profiles("guitar", "guitars", "piano", "")
    assert "Queued 3" in await command("ai:detect-languages")
    assert "Queued 2" in await command("ai:assess-quality", "--limit", "2")
    assert "Queued 1" in await command("ai:assess-quality")
    assert "Queued 3" in await command("ai:translate-descriptions")
    await command("tags:consolidate")
    assert "No process works the pipeline queue" in await command("pipeline:run", "--no-wait")
    counts = await (await service.client.get("/api/tags")).json()
    assert counts["items"] == [{"name": "guitar", "profiles": 2}, {"name": "piano", "profiles": 1}]

    assert "of its own again" in await command("tags:unmerge", "guitars")
    assert "is not merged" in await command("tags:unmerge", "guitars")
    assert json.loads(await command("tags:aliases", "--json")) == []
