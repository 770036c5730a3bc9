"""Controls: made-up subjects whose answers are known.

Two of them go into each request that several subjects share. Their answers differ in every field
that is checked, so an order that changes all answers alike makes at least one of them wrong.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from postbox.handlers.ai.tasks import Detection, Finding, Merge, Quality, Task

chance = secrets.SystemRandom()

NAME_SYLLABLES = ("ka", "lo", "mi", "ra", "ne", "su", "ti", "vo", "da", "ren")
GOOD_QUALITY = 6
TAGS = (
    "barnacle",
    "sundial",
    "permafrost",
    "thimble",
    "escrow",
    "gargoyle",
    "isotope",
    "semicolon",
)


class Control(NamedTuple):
    subject: dict[str, str]
    is_right: Callable[[Finding | None], bool]
    """Given the answer for this subject, or None if there is none."""


class Sample(NamedTuple):
    language: str
    country: str
    category: str
    bio: str
    summary: str


SAMPLES = (
    Sample(
        "de",
        "DE",
        "food",
        "Ich koche in Leipzig und zeige jeden Sonntag ein Rezept für Suppe oder Eintopf.",
        "A cook in Leipzig who shows a recipe for soup or stew every Sunday.",
    ),
    Sample(
        "de",
        "DE",
        "gaming",
        "Gaming aus Bremen: Ich spiele alte Konsolenspiele und erkläre jeden Speedrun.",
        "A gamer from Bremen who plays old console games and explains each speedrun.",
    ),
    Sample(
        "fr",
        "FR",
        "music",
        "Pianiste à Nantes. Chaque mardi, une sonate et une leçon de piano pour débutants.",
        "A pianist in Nantes who offers a sonata and a beginners' piano lesson each Tuesday.",
    ),
    Sample(
        "fr",
        "FR",
        "fitness",
        "Coach de fitness à Lille. Musculation et abdos chaque matin, avec ou sans haltères.",
        "A fitness coach in Lille who shows strength and core workouts each morning.",
    ),
    Sample(
        "ja",
        "JP",
        "food",
        "仙台に住んでいます。毎週金曜日に、お弁当のおかずと家庭料理の作り方を紹介します。",
        "A Sendai resident who explains lunch box dishes and home cooking every Friday.",
    ),
    Sample(
        "ko",
        "KR",
        "travel",
        "부산에 사는 여행 작가입니다. 기차로 떠나는 국내 여행 코스를 소개합니다.",
        "A travel writer living in Busan who presents domestic trips that can be made by train.",
    ),
)


def controls_for(task: Task) -> list[Control]:
    if task.name == "merging":
        return [Control({"tag": tag}, _is_unmerged) for tag in chance.sample(TAGS, 2)]
    first, second = _unlike_samples()
    if task.name == "detection":
        return [_detection(first), _detection(second)]
    if task.name == "quality":
        return [
            Control({"bio": first.bio, "summary": first.summary}, _scored(good=True)),
            Control({"bio": second.bio, "summary": "Stuff."}, _scored(good=False)),
        ]
    return [_translation(first), _translation(second)]


def _unlike_samples() -> Sequence[Sample]:
    first = chance.choice(SAMPLES)
    unlike = [
        sample
        for sample in SAMPLES
        if sample.language != first.language and sample.category != first.category
    ]
    return first, chance.choice(unlike)


def _detection(sample: Sample) -> Control:
    def is_right(found: Finding | None) -> bool:
        return (
            isinstance(found, Detection)
            and found.language == sample.language
            and found.country in (sample.country, None)
            and found.category == sample.category
        )

    return Control({"name": _made_up_name().title(), "bio": sample.bio}, is_right)


def _scored(*, good: bool) -> Callable[[Finding | None], bool]:
    return lambda found: isinstance(found, Quality) and (found.quality >= GOOD_QUALITY) == good


def _translation(sample: Sample) -> Control:
    """A handle is the one part of a text that every true translation keeps."""
    handle = f"@{_made_up_name()}"

    def is_right(found: Finding | None) -> bool:
        return found is not None and all(handle in text for text in found.texts())

    return Control({"summary": f"{handle}: {sample.summary}"}, is_right)


def _is_unmerged(found: Finding | None) -> bool:
    return not isinstance(found, Merge) or found.same_as == found.id


def _made_up_name() -> str:
    return "".join(chance.sample(NAME_SYLLABLES, 3))
