"""Finding URLs, @mentions and mail addresses in a bio.

They are only read as text: none is ever fetched.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from postbox.database import clean_text
from postbox.handlers import platforms
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.urls import NotAProfile, Target, parse_target, unwrap

LinkKind = Literal["profile", "mention", "url", "email"]

MAX_LINKS = 50
MAX_LINK_LENGTH = 500

# Without a scheme or a path, only these endings tell a host from a missing space after a full stop.
_COMMON_ENDINGS = "com|net|org|io|co|tv|de|fr|uk|shop"
_URL_REST = r"[^\s<>\"\u2018-\u201f\u3000-\u303f\uff00-\uff20\u2600-\u27bf\U0001f000-\U0001faff]"
CONTACT = re.compile(
    rf"""
      (?P<url>https?://{_URL_REST}+)
    | (?<![a-z0-9._%+-])(?P<email>
        [a-z0-9][a-z0-9._%+-]{{0,63}}@(?:[a-z0-9-]{{1,63}}\.){{1,8}}[a-z]{{2,24}}
      )
    | (?<![a-z0-9_/])@(?P<mention>[\w.\-\u0300-\u036f\u0900-\u0e7f]{{1,60}})
    | (?<![a-z0-9_@./-])(?P<bare_url>
        (?:[a-z0-9-]{{1,63}}\.){{1,8}}
        (?:[a-z]{{2,24}}/{_URL_REST}+|(?:{_COMMON_ENDINGS})(?![\w@]|\.\w))
      )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LABEL = re.compile(r"([a-z]+)\W{0,8}$", re.IGNORECASE)
_UNTRACKED_SITES = {
    "tiktok",
    "twitter",
    "x",
    "threads",
    "twitch",
    "telegram",
    "snapchat",
    "facebook",
}


class ContactLink(NamedTuple):
    kind: LinkKind
    value: str
    target: Target | None = None


def parse_links(text: str, platform: PlatformName, urls: Iterable[str] = ()) -> list[ContactLink]:
    """Return a profile's distinct links: its listed `urls` first, then those in its text."""
    text = clean_text(text)
    found = [link_from_url(url) for url in urls]
    for match in CONTACT.finditer(text):
        if match["email"]:
            found.append(ContactLink("email", match["email"].lower()))
        elif match["mention"]:
            text_before = text[max(0, match.start() - 24) : match.start()]
            mentioned_on = _platform_of_mention(text_before, platform)
            found.append(_from_mention(match["mention"], mentioned_on))
        else:
            found.append(link_from_url(_without_trailing_punctuation(match[0])))
    usable = (link for link in found if link and len(link.value) <= MAX_LINK_LENGTH)
    return list(dict.fromkeys(usable))[:MAX_LINKS]


def _without_trailing_punctuation(url: str) -> str:
    if "(" in url:
        return url.rstrip(".,;:!?']")
    return url.partition(")")[0].rstrip(".,;:!?']")


def link_from_url(url: str) -> ContactLink | None:
    url = clean_text(unwrap(url.strip()))
    with suppress(NotAProfile):
        target = parse_target(url)
        if profile_url := platforms.get(target.platform).profile_url(target):
            return ContactLink("profile", profile_url, target)
    if match := CONTACT.fullmatch(url.removeprefix("mailto:")):
        if match["email"]:
            return ContactLink("email", match["email"].lower())
        if match["bare_url"]:
            url = f"https://{url}"
    with suppress(ValueError):
        parts = urlsplit(url)
        # Any other scheme, such as javascript:, would be a danger on a page that shows the link.
        if parts.scheme in ("http", "https") and parts.hostname:
            return ContactLink(
                "url", parts._replace(netloc=parts.netloc.lower()).geturl().removesuffix("/")
            )
    return None


def _platform_of_mention(text_before: str, own_platform: PlatformName) -> PlatformName | None:
    """The platform that a label such as "IG:" names, or else the profile's own.

    None if the label names a site that is not tracked.
    """
    match = _LABEL.search(text_before)
    label = match[1].lower() if match else ""
    for platform in platforms.every():
        if label == platform.name or label in platform.nicknames:
            return platform.name
    return None if label in _UNTRACKED_SITES else own_platform


def _from_mention(name: str, platform: PlatformName | None) -> ContactLink | None:
    if platform:
        name = platforms.get(platform).handle_in_mention(name)
    handle = f"@{name.rstrip('.-').lower()}"
    if platform is None:
        return ContactLink("mention", handle)
    try:
        return ContactLink("mention", handle, parse_target(handle, platform))
    except NotAProfile:
        return None
