"""Turning a profile's text into keywords, in scripts with and without spaces."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from postbox.handlers.discovery.link_parsing import CONTACT

MAX_KEYWORDS = 48
MAX_WORD_LENGTH = 40
STOP_WORDS = frozenset(
    Path(__file__).with_name("stop_words.txt").read_text(encoding="utf-8").casefold().split()
)

_HAN = r"\u3400-\u9fff\U00020000-\U0002ffff"
_KATAKANA = r"\u30a1-\u30fa\u30fc"
_HIRAGANA = r"\u3040-\u309f"
_SOUTHEAST_ASIAN = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
# Vowel signs, which \w leaves out.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_RUN = re.compile(
    rf"(?P<han>[{_HAN}]+)|(?P<katakana>[{_KATAKANA}]{{2,}})"
    rf"|(?P<southeast_asian>[{_SOUTHEAST_ASIAN}]+)"
    rf"|(?P<word>(?:[^\W_{_HAN}{_KATAKANA}{_HIRAGANA}{_SOUTHEAST_ASIAN}]|[{_MARKS}])+)"
)
# With no spaces to go by, overlapping pieces of about a word's length stand in for words.
_PIECE_LENGTH = {"han": 2, "southeast_asian": 4}


def extract_keywords(*texts: str | None) -> list[str]:
    """Return distinct keywords in the order they appear, so pass the most telling text first."""
    text = _fold(CONTACT.sub(" ", "\n".join(filter(None, texts))))
    return list(dict.fromkeys(word for word in _words(text) if _is_telling(word)))[:MAX_KEYWORDS]


def name_key(name: str | None) -> str | None:
    """Reduce a name to its letters and digits. None if too few are left to tell anyone apart."""
    key = "".join(character for character in _fold(name or "") if character.isalnum())
    return key[:100] if len(key.encode()) >= 4 else None


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _words(text: str) -> Iterator[str]:
    for run in _RUN.finditer(text):
        if length := _PIECE_LENGTH.get(run.lastgroup or ""):
            yield from (run[0][start : start + length] for start in range(len(run[0]) - length + 1))
        else:
            yield run[0]


def _is_telling(word: str) -> bool:
    shortest = (
        2 if word >= "\u3000" else 3
    )  # two characters make a word in Chinese, Japanese and Korean
    return (
        shortest <= len(word) <= MAX_WORD_LENGTH and not word.isdigit() and word not in STOP_WORDS
    )
