"""What a pasted URL, handle or id points at. Nothing here touches the network."""

import re
import unicodedata
from typing import Literal, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

Platform = Literal["youtube", "instagram"]
Kind = Literal["id", "handle", "user", "custom", "video", "playlist"]

MAX_LENGTH = 2048
MAX_WRAPPERS = 4

CHANNEL_ID = re.compile(r"UC[A-Za-z0-9_-]{22}")
VIDEO_ID = re.compile(r"[A-Za-z0-9_-]{11}")
PLAYLIST_ID = re.compile(r"[A-Za-z0-9_-]{12,64}")
INSTAGRAM_NAME = re.compile(r"(?!\.)(?!.*\.\.)[A-Za-z0-9._]{1,30}(?<!\.)")
SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+-]*:(?!\d)")
# Nearly every address has this form, which splits several times faster than by urlsplit.
PLAIN_URL = re.compile(r"(?:https?://)?([a-z.]+)(/[\w@./-]*)(?:\?([\w=&%-]*))?")
PLAIN_NAME = re.compile(r"[A-Za-z0-9_.-]+")

YOUTUBE_HOSTS = {
    *(f"{prefix}youtube.com" for prefix in ("", "www.", "m.", "music.", "studio.")),
    *(
        f"{prefix}{host}"
        for prefix in ("", "www.")
        for host in ("youtu.be", "youtube-nocookie.com", "youtubekids.com")
    ),
}
INSTAGRAM_HOSTS = {
    "instagram.com",
    "www.instagram.com",
    "m.instagram.com",
    "instagr.am",
    "www.instagr.am",
    "ig.me",
}

YOUTUBE_VIDEO_PATHS = {"watch", "shorts", "live", "embed", "v", "e"}
YOUTUBE_OWN_PAGES = re.compile(
    "about|account|ads|attribution_link|clip|creators|feeds?|gaming|hashtag|howyoutubeworks|kids|logout|movies|music"
    "|oembed|paid_memberships|post|premium|redirect|reporthistory|results|signin|t|trending|tv|upload|xml"
)
INSTAGRAM_POST_PATHS = {"p", "reel", "reels", "tv"}
INSTAGRAM_OWN_PAGES = re.compile(
    "about|accounts|api|challenge|developer|direct|explore|legal|s|share|stories|web"
)


class Target(NamedTuple):
    platform: Platform
    kind: Kind
    value: str


class _Url(NamedTuple):
    host: str
    path: str
    query: str


class NotAProfile(ValueError):
    """The text names no profile; the message says why."""


def parse_target(text: str, platform: Platform | None = None) -> Target:
    """Read a URL, a channel id, or a handle on the given platform."""
    if len(text) > MAX_LENGTH:
        raise NotAProfile(f"longer than the limit of {MAX_LENGTH} characters")
    text = text.strip(" \t\r\n\xa0\u200b\u200e\u200f\ufeff\"'<>")
    if CHANNEL_ID.fullmatch(text):
        return Target("youtube", "id", text)
    if text.startswith("@"):
        if platform is None:
            raise NotAProfile(
                "a bare @name could be on YouTube or Instagram: give its URL, or name the platform"
            )
        return youtube_handle(text[1:]) if platform == "youtube" else instagram_handle(text[1:])
    url = _split(text)
    if _wrapped_in(url):
        url = _split(unwrap(text))
    host = url.host.removesuffix(".")
    segments = [unquote(segment) for segment in url.path.split("/") if segment]
    if host in YOUTUBE_HOSTS:
        return _youtube(host, segments, url.query)
    if host in INSTAGRAM_HOSTS:
        return _instagram(host, segments)
    raise NotAProfile("not a YouTube or Instagram URL, a channel id or an @handle")


def unwrap(url: str) -> str:
    """Return where a YouTube or Instagram redirect link leads; any other text comes back as it is."""
    for _ in range(MAX_WRAPPERS):
        try:
            inner = _wrapped_in(_split(url))
        except NotAProfile:
            break
        if not inner:
            break
        url = inner
    return url


def youtube_handle(name: str) -> Target:
    return Target("youtube", "handle", _youtube_name(name, "handle", longest=30).lower())


def instagram_handle(name: str) -> Target:
    if not INSTAGRAM_NAME.fullmatch(name):
        raise NotAProfile("an Instagram name is up to 30 letters, digits, dots and underscores")
    return Target("instagram", "handle", name.lower())


def _wrapped_in(url: _Url) -> str:
    """The address that a redirect link holds. Any other link holds an empty one."""
    if url.host == "l.instagram.com":
        return _parameter(url.query, "u")
    if url.host == "consent.youtube.com":
        return _parameter(url.query, "continue")
    if url.path == "/redirect" and url.host in YOUTUBE_HOSTS:
        return _parameter(url.query, "q")
    if url.path == "/attribution_link" and url.host in YOUTUBE_HOSTS:
        inner = _parameter(url.query, "u")
        return f"https://www.youtube.com{inner}" if inner.startswith("/") else inner
    return ""


def _split(text: str) -> _Url:
    if plain := PLAIN_URL.fullmatch(text):
        return _Url._make(plain.groups(""))
    try:
        url = urlsplit(text if text.startswith("//") or SCHEME.match(text) else f"https://{text}")
    except ValueError as error:
        raise NotAProfile("not a well-formed URL") from error
    # Browsers read a backslash as a slash, and would so reach another host than the one parsed here.
    if url.scheme not in ("", "http", "https") or "\\" in url.netloc:
        raise NotAProfile("not a web address")
    return _Url(url.hostname or "", url.path, url.query)


def _parameter(query: str, name: str) -> str:
    return parse_qs(query).get(name, [""])[0] if query else ""


def _youtube(host: str, segments: list[str], query: str) -> Target:
    if not segments:
        raise NotAProfile("YouTube's home page names no channel")
    first, second = segments[0], "".join(segments[1:2])
    section = first.lower()
    if host.endswith("youtu.be"):
        return _video(first)
    if first.startswith("@"):
        return youtube_handle(first[1:])
    if host == "studio.youtube.com":
        return _studio(section, second)
    if section == "browse" and second.startswith("VL"):
        return _playlist(second.removeprefix("VL"))
    if section in ("channel", "browse"):
        return _channel(second)
    if section == "user":
        return Target("youtube", "user", _youtube_name(second, "user name"))
    if section == "c":
        return Target("youtube", "custom", _youtube_name(second, "custom name"))
    if segments == ["embed", "live_stream"]:
        return _channel(_parameter(query, "channel"))
    if segments[-2:] == ["feeds", "videos.xml"]:
        return _feed(query)
    if section in ("watch", "playlist") and (video := _parameter(query, "v")):
        return _video(video)
    if (
        section == "playlist"
        or segments == ["embed", "videoseries"]
        or (segments == ["watch"] and "list=" in query)
    ):
        return _playlist(_parameter(query, "list"))
    if section in YOUTUBE_VIDEO_PATHS:
        return _video(second)
    if YOUTUBE_OWN_PAGES.fullmatch(section):
        raise NotAProfile(f"YouTube's /{section} page names no channel")
    return Target("youtube", "custom", _youtube_name(first, "custom name"))


def _studio(section: str, value: str) -> Target:
    readers = {"channel": _channel, "video": _video, "playlist": _playlist}
    if section not in readers:
        raise NotAProfile("this page of YouTube Studio names no channel")
    return readers[section](value)


def _feed(query: str) -> Target:
    if user := _parameter(query, "user"):
        return Target("youtube", "user", _youtube_name(user, "user name"))
    if playlist := _parameter(query, "playlist_id"):
        return _playlist(playlist)
    return _channel(_parameter(query, "channel_id"))


def _channel(value: str) -> Target:
    if not CHANNEL_ID.fullmatch(value):
        raise NotAProfile("a channel id is UC and 22 more characters")
    return Target("youtube", "id", value)


def _video(value: str) -> Target:
    if not VIDEO_ID.fullmatch(value):
        raise NotAProfile("a video id is 11 letters, digits, - and _")
    return Target("youtube", "video", value)


def _playlist(value: str) -> Target:
    if not PLAYLIST_ID.fullmatch(value):
        raise NotAProfile("not the id of a public playlist")
    return Target("youtube", "playlist", value)


def _youtube_name(name: str, what: str, longest: int = 100) -> str:
    if len(name) <= longest and PLAIN_NAME.fullmatch(name):
        return name
    name = unicodedata.normalize("NFC", name)
    # Letters, numbers and marks: \w would refuse the vowel signs of Hindi and Thai.
    if not 0 < len(name) <= longest or not all(
        c in "_-.·" or unicodedata.category(c)[0] in "LNM" for c in name
    ):
        raise NotAProfile(f"a YouTube {what} is up to {longest} letters, digits and _ - . ·")
    return name


def _instagram(host: str, segments: list[str]) -> Target:
    if not segments:
        raise NotAProfile("Instagram's home page names no profile")
    section, second = segments[0].lower(), "".join(segments[1:2])
    if section == "_u" or (host == "ig.me" and section == "m"):
        return instagram_handle(second)
    if section == "stories" and second not in ("", "me", "highlights"):
        return instagram_handle(second)
    if section in INSTAGRAM_POST_PATHS:
        raise NotAProfile(
            "a link to an Instagram post does not name its owner: give the profile's URL"
        )
    if INSTAGRAM_OWN_PAGES.fullmatch(section) or host == "ig.me":
        raise NotAProfile("this Instagram page names no profile")
    return instagram_handle(section.removeprefix("@"))
