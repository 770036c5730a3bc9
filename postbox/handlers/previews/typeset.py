"""Fits a name into lines, and gives each script its font.

resvg neither wraps text nor knows a line's direction, and it garbles a line that mixes fonts. So a line is cut into
runs of one font and one direction, which are drawn one by one.
"""

import re
import unicodedata
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

TEXT_FONT = "Noto Sans"
EMOJI_FONT = "Noto Color Emoji"
CJK_FONT = "Noto Sans CJK JP"
CJK_SCRIPTS = frozenset(
    {"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH", "BOPOMOFO"}
)
JOINER, EMOJI_STYLE = "\u200d", "\ufe0f"
MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")
DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "0", "AN": "0"}
LONGEST_TEXT = 200
ELLIPSIS = "…"


class Run(NamedTuple):
    font: str
    text: str


def printable(text: str) -> str:
    """Without what XML forbids, or what could turn the line around."""
    words = unicodedata.normalize("NFC", text[:LONGEST_TEXT]).split()
    kept = (
        c
        for c in " ".join(words)
        if c.isprintable() or c in "\u200c\u200d" or _is_emoji_part(c) or _is_emoji(c)
    )
    return "".join(kept).strip()


def is_right_to_left(text: str) -> bool:
    directions = (unicodedata.bidirectional(character) for character in text)
    return (
        next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"
    )


def width(text: str) -> float:
    """A generous estimate, in ems of bold type."""
    return sum(_cluster_width(cluster) for cluster in _clusters(text))


def wrap(text: str, ems: float) -> list[str]:
    """Break at spaces, and anywhere in a word that is too long for a line."""
    lines = [""]
    for word in re.findall(r"\s*\S+", text):
        for piece in [word] if width(word) <= ems else _clusters(word):
            if width(lines[-1] + piece) <= ems:
                lines[-1] += piece
            else:
                lines.append(piece.lstrip())
    return lines


def shorten(text: str, ems: float) -> str:
    if width(text) <= ems:
        return text
    clusters = _clusters(text)
    while width("".join(clusters) + ELLIPSIS) > ems:
        clusters.pop()
    return "".join(clusters).rstrip() + ELLIPSIS


def runs(line: str, *, right_to_left: bool = False) -> list[Run]:
    """The line's runs, from left to right."""
    clusters = _clusters(line)
    keys = zip(_levels(clusters, right_to_left), map(_font, clusters), strict=True)
    placed = []
    for (level, font), members in groupby(zip(keys, clusters, strict=True), key=itemgetter(0)):
        text = "".join(cluster for _, cluster in members)
        if level % 2 and not is_right_to_left(
            text
        ):  # resvg turns letters around, but not punctuation or emoji
            text = "".join(reversed(_clusters(text))).translate(MIRRORED)
        placed.append((level, Run(font, text)))
    return [run for _, run in _turn(_turn(placed, 2), 1)]


def _turn(placed: list[tuple[int, Run]], level: int) -> list[tuple[int, Run]]:
    """Reverse each stretch of runs at this level or above."""
    stretches = groupby(placed, key=lambda entry: entry[0] >= level)
    return [
        entry for turned, stretch in stretches for entry in list(stretch)[:: -1 if turned else 1]
    ]


def _levels(clusters: list[str], right_to_left: bool) -> list[int]:
    """Unicode's embedding levels, for text without embeddings of its own. Odd levels read right to left."""
    base = "R" if right_to_left else "L"
    kinds = (
        base
        + "".join(
            DIRECTIONS.get(unicodedata.bidirectional(cluster[0]), " ") for cluster in clusters
        )
        + base
    )
    kinds = re.sub("L[ 0]*0", lambda found: "L" * len(found[0]), kinds)
    kinds = re.sub("(?<=L) +(?=L)", lambda found: "L" * len(found[0]), kinds)
    kinds = re.sub("(?<=[R0]) +(?=[R0])", lambda found: "R" * len(found[0]), kinds).replace(
        " ", base
    )
    levels = [{"L": 2 * right_to_left, "R": 1, "0": 2}[kind] for kind in kinds[1:-1]]
    for separator in re.finditer(
        r"(?<=\d)[.,:/](?=\d)", "".join(cluster[0] for cluster in clusters)
    ):
        levels[separator.start()] = levels[separator.start() - 1]
    return levels


def _clusters(text: str) -> list[str]:
    """What a reader sees as one character: a letter with its marks, a flag, a joined emoji."""
    clusters: list[str] = []
    for character in text:
        last = clusters[-1] if clusters else ""
        is_mark = unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf") or _is_emoji_part(
            character
        )
        ends_flag = len(last) == 1 and _is_flag_half(last) and _is_flag_half(character)
        if last and (is_mark or ends_flag or last.endswith(JOINER)):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _is_flag_half(character: str) -> bool:
    return "\U0001f1e6" <= character <= "\U0001f1ff"


def _is_emoji_part(character: str) -> bool:
    return "\U0001f3fb" <= character <= "\U0001f3ff" or "\U000e0020" <= character <= "\U000e007f"


def _is_emoji(cluster: str) -> bool:
    first = cluster[0]
    is_wide_symbol = "\u2300" <= first <= "\u2b55" and unicodedata.east_asian_width(first) == "W"
    return EMOJI_STYLE in cluster or is_wide_symbol or "\U0001f1e6" <= first <= "\U0001faff"


def _font(cluster: str) -> str:
    if _is_emoji(cluster):
        return EMOJI_FONT
    script = re.split("[ -]", unicodedata.name(cluster[0], ""))[0]
    if script in CJK_SCRIPTS or unicodedata.east_asian_width(cluster[0]) == "W":
        return CJK_FONT
    if script == "MATHEMATICAL":
        return "Noto Sans Math"
    if unicodedata.category(cluster[0]) in ("So", "Sm") and not cluster.isascii():
        return "Noto Sans Symbols2"
    # Noto names its fonts as Unicode names its scripts. Latin, Greek and Cyrillic share the plain one.
    return f"Noto Sans {script.title()}" if "\u0530" <= cluster[0] < "\u1d00" else TEXT_FONT


def _cluster_width(cluster: str) -> float:
    first, font = cluster[0], _font(cluster)
    if font == EMOJI_FONT:
        return 1.25
    if font == CJK_FONT or first in "mwMW@%…—ЖШЩЮМФжшщюф":
        return 1.0
    if first in " .,:;!'|ijlI":
        return 0.31
    if first in "frt()-":
        return 0.45
    if font == "Noto Sans Arabic":
        return 0.6
    spacing_marks = sum(unicodedata.category(character) == "Mc" for character in cluster)
    return (0.74 if first.isupper() or font != TEXT_FONT else 0.63) + 0.3 * spacing_marks
