"""Fits text into lines, and gives each script its font.

resvg shapes and measures text, but it does not wrap it, and it fails on a line that mixes fonts.
So a line is cut into runs of one font and one direction, which are drawn one by one.
"""

import unicodedata
from bisect import bisect_right
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import regex
from bidi import algorithm as bidi

from postbox.handlers.previews import svg

TEXT_FONT = "Noto Sans"
EMOJI_FONT = "Noto Color Emoji"
CJK_FONT = "Noto Sans CJK JP"
REGULAR = 400
BOLD = 700
LONGEST_TEXT = 200
ELLIPSIS = "…"

_SPACE_EMS = 0.26
_MEASURING_SIZE = 100
_PNG_WIDTH_BYTES = slice(16, 20)

# What a reader sees as one character: a letter with its marks, a flag, a joined emoji.
_GRAPHEME = regex.compile(r"\X")
# Control and unassigned characters, but for the joiners and tags that words and emoji need.
_UNPRINTABLE = regex.compile(r"(?V1)[\p{C}--[\u200c\u200d\U000e0020-\U000e007f]]")
_EMOJI = regex.compile(
    r"(?V1)\p{Emoji_Presentation}|\ufe0f|[\p{Extended_Pictographic}--[\x00-\uffff]]"
)
_CJK = regex.compile(r"[\p{Han}\p{Hangul}\p{Bopomofo}\p{ea=Wide}\p{ea=Fullwidth}\p{ea=Halfwidth}]")


class Run(NamedTuple):
    """Text of one font and one direction."""

    font: str
    text: str


def printable(text: str) -> str:
    """Remove what XML forbids, and the characters that override a line's direction."""
    words = unicodedata.normalize("NFC", text[:LONGEST_TEXT]).split()
    return _UNPRINTABLE.sub("", " ".join(words)).strip()


def is_right_to_left(text: str) -> bool:
    return bool(bidi.get_base_level(text))


@lru_cache(maxsize=256)
def measure(run: Run, weight: int) -> float:
    """A run's width in ems. An SVG with no size of its own renders as large as its text."""
    if run.text.isspace():
        return _SPACE_EMS
    png = svg.to_png(svg.fill("run", run=run, weight=weight, size=_MEASURING_SIZE))
    return int.from_bytes(png[_PNG_WIDTH_BYTES]) / _MEASURING_SIZE


def width(line: str, weight: int) -> float:
    """A line's width in ems."""
    return sum(measure(run, weight) for run in runs(line, right_to_left=is_right_to_left(line)))


def first_line(text: str, ems: float, weight: int) -> str:
    """The words that fit on a line, or as much of the first word as fits."""
    line = _longest_start(text, ems, weight)
    cuts_a_word = line != text and text[len(line)] != " "
    if cuts_a_word and " " in line:
        return line.rpartition(" ")[0]
    return line


def shorten(text: str, ems: float, weight: int) -> str:
    """The text if it fits, or else its start and an ellipsis."""
    if width(text, weight) <= ems:
        return text
    return _longest_start(text, ems - width(ELLIPSIS, weight), weight).rstrip() + ELLIPSIS


def runs(line: str, *, right_to_left: bool = False) -> list[Run]:
    """The line's runs, from left to right."""
    result = []
    for (font, is_reversed), members in groupby(_display_order(line, right_to_left), _run_key):
        graphemes = list(members)
        if is_reversed:
            graphemes.reverse()  # resvg joins these letters in reading order, then turns them
        result.append(Run(font, "".join(graphemes)))
    return result


def _longest_start(text: str, ems: float, weight: int) -> str:
    """The longest start of the text that fits, in whole graphemes."""
    ends = [found.end() for found in _GRAPHEME.finditer(text)]
    fitting = bisect_right(ends, ems, key=lambda end: width(text[:end], weight))
    return text[: ends[fitting - 1]] if fitting else ""


def _display_order(line: str, right_to_left: bool) -> list[str]:
    """The line's graphemes from left to right, by Unicode's bidirectional algorithm.

    The library's `get_display` would reverse the parts of a joined emoji too. So its steps run
    here on the first character of each grapheme.
    """
    graphemes = _GRAPHEME.findall(line)
    storage = bidi.get_empty_storage()
    storage["base_level"] = int(right_to_left)
    storage["base_dir"] = "R" if right_to_left else "L"
    # Python knows no direction for an emoji that is newer than itself.
    firsts = [each[0] if each[0].isprintable() else "*" for each in graphemes]
    bidi.get_embedding_levels(firsts, storage)
    for character, grapheme in zip(storage["chars"], graphemes, strict=True):
        character["grapheme"] = grapheme
    bidi.explicit_embed_and_overrides(storage, debug=False)
    bidi.resolve_weak_types(storage, debug=False)
    bidi.resolve_neutral_types(storage, debug=False)
    bidi.resolve_implicit_levels(storage, debug=False)
    bidi.reorder_resolved_levels(storage, debug=False)
    bidi.apply_mirroring(storage, debug=False)
    return [
        character["ch"] if unicodedata.mirrored(character["ch"]) else character["grapheme"]
        for character in storage["chars"]
    ]


def _run_key(grapheme: str) -> tuple[str, bool]:
    return _font(grapheme), is_right_to_left(grapheme)


def _font(grapheme: str) -> str:
    first = grapheme[0]
    if _EMOJI.search(grapheme):
        return EMOJI_FONT
    if _CJK.match(first):
        return CJK_FONT
    script = regex.split("[ -]", unicodedata.name(first, ""))[0]
    if script == "MATHEMATICAL":
        return "Noto Sans Math"
    if unicodedata.category(first) in ("So", "Sm") and not grapheme.isascii():
        return "Noto Sans Symbols2"
    # Noto names its fonts as Unicode names its scripts. Latin, Greek and Cyrillic share one.
    if "\u0530" <= first < "\u1d00":
        return f"Noto Sans {script.title()}"
    return TEXT_FONT
