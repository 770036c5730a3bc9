"""Takes secrets out of text, before it is logged, stored or shown."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "********"
_SHORTEST_CREDENTIAL = 6  # masking a shorter one everywhere would give it away, and ruin the log
_URL_PASSWORD = r"(?<=://)([^\s:/@]*:)([^\s/]+)(?=@)"
_BEFORE_A_SECRET = r"[?&](?:key|api_key|token|token_auth|password|sslpassword)=|Bearer "
_NO_FILE_OR_PLACEHOLDER = r"(?!\w+\.py|\{)"


class Masker:
    """Hides the given credentials, and whatever looks like one: tokens, and URLs' passwords.

    It also hides what follows any of `paths`, such as "/invitations/".
    """

    def __init__(self, credentials: Iterable[str] = (), paths: Iterable[str] = ()) -> None:
        self._paths = tuple(paths)
        self._pattern = _pattern_for(self._paths)
        secrets = [secret for credential in credentials for secret in _secrets_in(credential)]
        words = _spellings(secrets + [unquote(secret) for secret in secrets])
        self._words = _longest_first(word for word in words if len(word) >= _SHORTEST_CREDENTIAL)

    def including(self, values: Any) -> "Masker":
        """A masker that also hides every part of `values`, however short."""
        masker = Masker(paths=self._paths)
        masker._words = _longest_first(_spellings(values).union(self._words))
        return masker

    def __call__(self, text: str) -> str:
        for word in self._words:
            text = text.replace(word, MASK)
        if not _has_clue(text, self._paths):
            return text
        return self._pattern.sub(lambda found: (found[1] or found[3] or "") + MASK, text)

    def within(self, value: Any) -> Any:
        """`value` keeps its shape. A number is masked only if it is a secret as a whole."""
        match value:
            case Mapping():
                return {self.within(key): self.within(item) for key, item in value.items()}
            case list() | tuple():
                return [self.within(item) for item in value]
            case None | int() | float():
                return MASK if str(value) in self._words else value
        is_clean = all(self(text) == text for text in (str(value), repr(value)))
        return value if is_clean else self(str(value))


@cache
def _pattern_for(paths: tuple[str, ...]) -> re.Pattern[str]:
    in_paths = [re.escape(path) + _NO_FILE_OR_PLACEHOLDER for path in paths]
    before = "|".join([_BEFORE_A_SECRET, *in_paths])
    return re.compile(rf"{_URL_PASSWORD}|pbx_[\w-]{{20,}}|({before})[^\s&'\"]+")


def _has_clue(text: str, paths: tuple[str, ...]) -> bool:
    """Whether the pattern could match. This is many times faster than trying it."""
    for path in paths:
        if path in text:
            return True
    return "://" in text or "?" in text or "&" in text or "pbx_" in text or "Bearer " in text


def _longest_first(words: Iterable[str]) -> list[str]:
    return sorted(words, key=len, reverse=True)


def _secrets_in(credential: str) -> list[str]:
    """Of a database's URL only the passwords are secret. Of a webhook's, all is."""
    if not re.match(r"postgres(ql)?(\+\w+)?://", credential):
        return [credential]
    passwords = re.findall(r"[?&](?:ssl)?password=([^&]+)", credential)
    found = re.search(_URL_PASSWORD, credential)
    if found and found[2] != found[1].removesuffix(":"):  # not one that is also the user's name
        passwords.append(found[2])
    return passwords


def _spellings(value: Any) -> set[str]:
    """Each part of `value`, as Python, JSON and a URL would write it."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return {text for item in value for text in _spellings(item)}
    if value is None:
        return set()
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    shown = repr(value)[2:-1] if isinstance(value, bytes) else repr(value).strip("'\"")
    in_urls = {quote(text), quote(text, safe=""), quote_plus(text)}
    return {text, shown, json.dumps(text)[1:-1], *in_urls} - {""}
