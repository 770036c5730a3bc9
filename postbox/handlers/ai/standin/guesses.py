"""The stand-in's answers. They come from a few rules of thumb, not from a model."""

import re
from typing import Any

Json = dict[str, Any]

LANGUAGE_SIGNS = {
    ("ja", "JP"): "[\u3040-\u30ff]",
    ("ko", "KR"): "[\uac00-\ud7af]",
    ("zh", None): "[\u4e00-\u9fff]",
    ("ar", None): "[\u0600-\u06ff]",
    ("de", "DE"): r"\b(und|ich|mit|für|jeden|jede)\b",
    ("es", None): r"\b(y|cada|con|para)\b",
    ("fr", "FR"): r"\b(et|chaque|avec|pour)\b",
}
CATEGORY_SIGNS = {
    "food": "recipe|bread|baking|brot|rezept|receta|recette|料理|وصفات",
    "gaming": "game|gaming|speedrun",
    "music": "music|guitar|piano|song",
    "travel": "travel|hiking|reise|viaje|voyage|여행",
    "technology": "tech|coding|robot",
    "fitness": "fitness|workout|yoga",
    "crafts": "wood|pottery|craft",
    "science": "science|space|physics",
}


def guess(subjects: list[Json], definitions: Json) -> list[Json]:
    """Answers of the kind that the request's schema defines."""
    if "Merge" in definitions:
        return _merges(subjects)
    if "Translations" in definitions:
        languages = definitions["Translations"]["properties"]
        return [
            {
                "id": one["id"],
                "translations": {
                    language: f"[{language}] {one['summary']}" for language in languages
                },
            }
            for one in subjects
        ]
    if "Quality" in definitions:
        return [
            {"id": one["id"], "quality": min(10, 1 + len(one["summary"]) // 8)} for one in subjects
        ]
    return [_detection(one) for one in subjects]


def _detection(profile: Json) -> Json:
    bio = profile["bio"].lower()
    language, country = next(
        (key for key, sign in LANGUAGE_SIGNS.items() if re.search(sign, bio)), ("en", None)
    )
    category = next(
        (name for name, sign in CATEGORY_SIGNS.items() if re.search(sign, bio)), "other"
    )
    keywords = list(dict.fromkeys(re.findall(r"(?<![\w/.@])[^\W\d_]{5,30}(?![\w:/])", bio)))[:5]
    return {
        "id": profile["id"],
        "language": language,
        "country": country,
        "category": category,
        "keywords": keywords,
        "summary": f"{profile['name']} posts about {', '.join(keywords[:3]) or category}.",
        "confidence": 0.9,
    }


def _merges(tags: list[Json]) -> list[Json]:
    """Tags that differ only in spaces, hyphens or a plural s."""
    first_of: dict[str, int] = {}
    merges = []
    for tag in tags:
        first = first_of.setdefault(re.sub("[ -]|s$", "", tag["tag"]), tag["id"])
        if first != tag["id"]:
            merges.append({"id": tag["id"], "same_as": first})
    return merges
