"""The one function that scores how related two profiles are, on either platform or across both."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from postbox.handlers.discovery.settings import DiscoverySettings
from postbox.handlers.discovery.words import name_key

Signal = Literal[
    "approved_link", "parsed_link", "mention", "name", "keywords", "category", "language", "size"
]
LinkEvidence = Literal["approved", "parsed", "featured", "mention"]

CIRCUMSTANTIAL: set[Signal] = {"category", "language", "size"}
RARITY_FOR_FULL_POINTS = 5  # five keywords that no third profile has
SIZE_STEP = 0.5  # powers of ten


class Reason(Struct, frozen=True):
    signal: Signal
    points: float
    detail: str


@dataclass(slots=True, frozen=True, kw_only=True)
class Traits:
    handle: str | None = None
    title: str | None = None
    category: str | None = None
    language: str | None = None
    followers: int | None = None


@dataclass(slots=True, frozen=True, kw_only=True)
class Pair:
    one: Traits
    other: Traits
    links: Collection[LinkEvidence] = ()  # in either direction
    shared_keywords: Mapping[str, float] = field(default_factory=dict)  # with their rarity, 0 to 1


@dataclass(slots=True, frozen=True)
class Score:
    points: float  # 0 when the pair is not related
    reasons: list[Reason]


def score_pair(pair: Pair, weights: DiscoverySettings) -> Score:
    signals = (_link, _mention, _name, _keywords, _category, _language, _size)
    reasons = [
        reason for signal in signals if (reason := signal(pair, weights)) and reason.points > 0
    ]
    points = min(100, round(sum(reason.points for reason in reasons), 1))
    has_evidence = any(reason.signal not in CIRCUMSTANTIAL for reason in reasons)
    return Score(points if has_evidence and points >= weights.min_score else 0, reasons)


def _link(pair: Pair, weights: DiscoverySettings) -> Reason | None:
    if "approved" in pair.links:
        return Reason("approved_link", weights.approved_link_points, "an approved link joins them")
    if "parsed" in pair.links:
        return Reason("parsed_link", weights.parsed_link_points, "one links to the other")
    if "featured" in pair.links:
        return Reason("parsed_link", weights.parsed_link_points, "one features the other")
    return None


def _mention(pair: Pair, weights: DiscoverySettings) -> Reason | None:
    return (
        Reason("mention", weights.mention_points, "one mentions the other")
        if "mention" in pair.links
        else None
    )


def _name(pair: Pair, weights: DiscoverySettings) -> Reason | None:
    one = pair.one
    other = pair.other
    if one.handle and one.handle == other.handle:
        return Reason("name", weights.name_points, "the same handle")
    one_handle = name_key(one.handle)
    other_handle = name_key(other.handle)
    if one_handle and one_handle == other_handle:
        return Reason(
            "name", round(weights.name_points * 0.9, 1), "the same handle but for punctuation"
        )
    if {one_handle, name_key(one.title)} & {other_handle, name_key(other.title)} - {None}:
        return Reason("name", round(weights.name_points * 0.75, 1), "the same name")
    return None


def _keywords(pair: Pair, weights: DiscoverySettings) -> Reason:
    shared = pair.shared_keywords
    share = min(1, sum(shared.values()) / RARITY_FOR_FULL_POINTS)
    rarest = sorted(shared, key=lambda keyword: (-shared[keyword], keyword))[:8]
    return Reason("keywords", round(weights.keyword_points * share, 1), ", ".join(rarest))


def _category(pair: Pair, weights: DiscoverySettings) -> Reason | None:
    same = pair.one.category == pair.other.category and pair.one.category
    return Reason("category", weights.category_points, same) if same else None


def _language(pair: Pair, weights: DiscoverySettings) -> Reason | None:
    same = pair.one.language == pair.other.language and pair.one.language
    return Reason("language", weights.language_points, same) if same else None


def _size(pair: Pair, weights: DiscoverySettings) -> Reason | None:
    if not (pair.one.followers and pair.other.followers):
        return None
    smaller, larger = sorted((pair.one.followers, pair.other.followers))
    step = int(math.log10(larger / smaller) / SIZE_STEP)
    if step >= len(weights.size_points):
        return None
    return Reason(
        "size", weights.size_points[step], f"followers differ by a factor of {larger / smaller:.1f}"
    )
