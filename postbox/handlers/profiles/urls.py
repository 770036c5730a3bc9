"""What a pasted URL, handle or id points at. Nothing here touches the network."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from postbox import Fail
from postbox.handlers import platforms
from postbox.handlers.platforms import PlatformName

MAX_LENGTH = 2048
MAX_WRAPPERS = 4

SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+-]*:(?!\d)")
# Nearly every address has this form, which splits several times faster than by urlsplit.
PLAIN_URL = re.compile(r"(?:https?://)?([a-z.]+)(/[\w@./-]*)(?:\?([\w=&%-]*))?")


class Target(NamedTuple):
    platform: PlatformName
    kind: str  # "id", "handle", or one of the platform's own, such as "video"
    value: str


class Url(NamedTuple):
    host: str
    path: str
    query: str


class NotAProfile(ValueError):
    """The text names no profile; the message says why."""


class NoSuchProfile(Fail):
    """The platform has no profile for a target."""


def parse_target(text: str, platform: PlatformName | None = None) -> Target:
    """Read a URL, a bare id, or a handle on the given platform."""
    if len(text) > MAX_LENGTH:
        raise NotAProfile(f"longer than the limit of {MAX_LENGTH} characters")
    text = text.strip(" \t\r\n\xa0\u200b\u200e\u200f\ufeff\"'<>")
    if "/" not in text:
        for candidate in platforms.every():
            if target := candidate.parse_id(text):
                return target
    if not text.startswith("@"):
        return _parse_url(text)
    if platform is None:
        raise NotAProfile(
            f"a bare @name could be on {platforms.either_title()}: "
            "give its URL, or name the platform"
        )
    return platforms.get(platform).parse_handle(text[1:])


def unwrap(url: str) -> str:
    """Return where a platform's redirect link leads. Any other text comes back as it is."""
    for _ in range(MAX_WRAPPERS):
        try:
            inner = _redirect_destination(_split(url))
        except NotAProfile:
            break
        if not inner:
            break
        url = inner
    return url


def query_parameter(query: str, name: str) -> str:
    """The parameter's first value, or an empty string."""
    return parse_qs(query).get(name, [""])[0] if query else ""


def _parse_url(text: str) -> Target:
    url = _split(text)
    if _redirect_destination(url):
        url = _split(unwrap(text))
    host = url.host.removesuffix(".")
    segments = [unquote(segment) for segment in url.path.split("/") if segment]
    for platform in platforms.every():
        if host in platform.hosts:
            return platform.parse_url(host, segments, url.query)
    raise NotAProfile(f"not a {platforms.either_title()} URL, a channel id or an @handle")


def _redirect_destination(url: Url) -> str | None:
    if not url.query:
        return None
    for platform in platforms.every():
        if destination := platform.redirect_destination(url):
            return destination
    return None


def _split(text: str) -> Url:
    if plain := PLAIN_URL.fullmatch(text):
        return Url._make(plain.groups(""))
    try:
        url = urlsplit(text if text.startswith("//") or SCHEME.match(text) else f"https://{text}")
    except ValueError as error:
        raise NotAProfile("not a well-formed URL") from error
    # Browsers read a backslash as a slash, and so would reach another host than this one.
    if url.scheme not in ("", "http", "https") or "\\" in url.netloc:
        raise NotAProfile("not a web address")
    return Url(url.hostname or "", url.path, url.query)
