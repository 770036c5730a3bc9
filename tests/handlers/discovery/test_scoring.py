import pytest

from postbox.handlers.discovery.scoring import Pair, Traits, score_pair
from postbox.handlers.discovery.settings import DiscoverySettings

DEFAULTS = DiscoverySettings()
NOBODY = Traits()
BAKER = Traits(category="food", language="de", followers=1000)


def score(one=NOBODY, other=NOBODY, weights=DEFAULTS, **evidence):
    return score_pair(Pair(one=one, other=other, **evidence), weights)


@pytest.mark.parametrize(
    ("links", "points"),
    [
        (["approved"], 30),
        (["parsed"], 25),
        (["featured"], 25),
        (["mention"], 20),
        (["approved", "parsed", "featured"], 30),
        (["parsed", "mention", "mention"], 45),
    ],
)
def test_only_the_best_link_counts_and_a_mention_adds_to_it(links, points):
    assert score(links=links).points == points


@pytest.mark.parametrize(
    ("other", "points"),
    [
        (Traits(handle="mira.backt"), 20),
        (Traits(handle="mira_backt"), 18),
        (Traits(handle="brot", title="Mira Backt"), 15),
        (Traits(handle="mira.kocht"), 0),
    ],
)
def test_the_closer_the_name_the_more_points(other, points):
    assert score(Traits(handle="mira.backt"), other).points == points


@pytest.mark.parametrize(
    ("followers", "points"),
    [(3000, 10), (9999, 7), (10_000, 4), (11, 2), (100_000, 0), (0, 0), (None, 0)],
)
def test_the_follower_gap_is_scored_in_half_powers_of_ten(followers, points):
    assert (
        score(Traits(followers=1000), Traits(followers=followers), links=["parsed"]).points
        == 25 + points
    )


def test_keywords_count_by_rarity_up_to_their_ceiling():
    assert score(shared_keywords={"rye": 1, "spelt": 1, "flour": 0.5}).points == 20
    assert score(shared_keywords={f"word{n}": 1 for n in range(20)}).points == 40


def test_size_category_and_language_alone_make_no_relation():
    alike = score(BAKER, BAKER)
    assert sum(reason.points for reason in alike.reasons) == 20
    assert alike.points == 0


def test_evidence_under_the_threshold_makes_no_relation():
    assert score(shared_keywords={"rye": 1}).points == 0
    assert score(shared_keywords={"rye": 1}, weights=DiscoverySettings(min_score=5)).points == 8


def test_the_score_stops_at_100_and_keeps_every_reason():
    mira = Traits(handle="mira", category="food", language="de", followers=1000)
    result = score(
        mira, mira, links=["approved", "mention"], shared_keywords=dict.fromkeys("abcde", 1)
    )
    assert result.points == 100
    assert {reason.signal: reason.points for reason in result.reasons} == {
        "approved_link": 30,
        "mention": 20,
        "name": 20,
        "keywords": 40,
        "category": 5,
        "language": 5,
        "size": 10,
    }
