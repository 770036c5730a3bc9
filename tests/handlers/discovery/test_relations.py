import pytest

from postbox.handlers.discovery.settings import DiscoverySettings
from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.discovery.store.keywords import keyword_rarities
from postbox.handlers.discovery.store.links import list_links
from postbox.handlers.discovery.store.relations import find_related, list_relations, relate, rescore
from postbox.handlers.profiles.store.profiles import (
    ProfileSnapshot,
    ensure_profiles,
    store_profiles,
)

SETTINGS = DiscoverySettings()
CHANNEL_ID = "UC" + "a" * 22


async def related(db, profile_id):
    return {
        relation.handle: {reason.signal: reason.points for reason in relation.reasons}
        for relation in await list_relations(db, profile_id)
    }


async def test_profiles_with_rare_keywords_in_common_are_related_both_ways(db, add_profile):
    mira = await add_profile("mira", "Sourdough, rye and spelt", followers=1000)
    jon = await add_profile("jon", "rye sourdough", followers=1500)
    await add_profile("kim", "Skateboarding", followers=1000)

    assert await find_related(db, SETTINGS, mira, "instagram") == 1
    assert await related(db, mira) == {"jon": {"keywords": 16, "size": 10}}
    assert await related(db, jon) == {"mira": {"keywords": 16, "size": 10}}


async def test_channels_are_matched_by_link_mention_and_name(db, add_profile):
    mira = await add_profile("mira.backt", f"youtube.com/channel/{CHANNEL_ID} and @ovens")
    await add_profile("linked", platform="youtube", external_id=CHANNEL_ID)
    await add_profile("ovens", platform="youtube")
    await add_profile("linking", "https://instagram.com/mira.backt", platform="youtube")
    await add_profile("brot", platform="youtube", title="Mira backt")
    await add_profile("stranger", "https://instagram.com/other", platform="youtube")

    await find_related(db, SETTINGS, mira, "youtube")

    assert await related(db, mira) == {
        "linked": {"parsed_link": 25},
        "linking": {"parsed_link": 25},
        "ovens": {"mention": 20},
        "brot": {"name": 15},
    }


async def test_one_handle_mentioned_for_both_platforms_gives_two_links(db, add_profile):
    await add_profile("ovens", "YouTube: @mira, Instagram: @mira", platform="youtube")
    assert {link.platform for link in await list_links(db)} == {"youtube", "instagram"}


async def test_a_search_drops_a_relation_whose_evidence_is_gone(db, add_profile):
    mira = await add_profile("mira", "sourdough rye spelt")
    await add_profile("jon", "sourdough rye spelt")
    assert await find_related(db, SETTINGS, mira, "instagram") == 1

    await add_profile("jon", "skateboarding")
    await find_related(db, SETTINGS, mira, "instagram")

    assert await related(db, mira) == {}


async def test_a_link_does_not_count_for_a_namesake_on_another_platform(db, add_profile):
    mira = await add_profile("mira", "instagram.com/ovens")
    await add_profile("ovens", platform="youtube")
    assert await find_related(db, SETTINGS, mira, "youtube") == 0


async def test_rarity_falls_with_use_and_common_keywords_drop_out(db, add_profile):
    crowd = [
        ProfileSnapshot(
            platform="instagram",
            external_id=str(n),
            description="lifestyle baking" if n < 60 else "lifestyle",
        )
        for n in range(2000)
    ]
    await digest_profiles(db, list((await store_profiles(db, crowd)).values()))
    mira = await add_profile("mira", "lifestyle baking einkorn")
    await add_profile("jon", "lifestyle einkorn")

    rarities = await keyword_rarities(db, mira)

    assert rarities == {"einkorn": 1, "baking": pytest.approx(0.26, abs=0.12)}


async def test_a_relation_that_lost_its_evidence_is_no_longer_listed(db, add_profile):
    mira = await add_profile("mira", "sourdough rye spelt")
    await add_profile("jon", "sourdough rye spelt")
    assert await find_related(db, SETTINGS, mira, "instagram") == 1

    await add_profile("jon", "skateboarding")

    assert await rescore(db, SETTINGS, mira) == 0
    assert await related(db, mira) == {}


async def test_a_candidate_known_only_by_id_is_scored_once_its_details_arrive(db, add_profile):
    mira = await add_profile("mira", "sourdough rye spelt", platform="youtube")
    stubs = await ensure_profiles(db, "youtube", ["id-jon", "id-kim"])
    assert await relate(db, SETTINGS, mira, [stubs["id-jon"], mira]) == 0
    assert await relate(db, SETTINGS, mira, [stubs["id-kim"]], featured=True) == 1

    await add_profile("jon", "sourdough rye spelt", platform="youtube")
    await add_profile("kim", platform="youtube")
    await rescore(db, SETTINGS, mira, "youtube")

    assert await related(db, mira) == {"kim": {"parsed_link": 25}, "jon": {"keywords": 24}}


async def test_a_search_keeps_only_the_best(db, add_profile):
    mira = await add_profile("mira", "sourdough rye spelt einkorn")
    await add_profile("jon", "sourdough rye spelt")
    await add_profile("kim", "sourdough rye spelt einkorn")

    await find_related(db, DiscoverySettings(max_relations=1), mira, "instagram")

    assert list(await related(db, mira)) == ["kim"]
