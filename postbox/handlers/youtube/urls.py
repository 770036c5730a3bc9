"""YouTube's URL forms, ids and handles."""

import re
import unicodedata

from postbox.handlers.profiles.urls import NotAProfile, Target, Url, query_parameter

CHANNEL_ID = re.compile(r"UC[A-Za-z0-9_-]{22}")
VIDEO_ID = re.compile(r"[A-Za-z0-9_-]{11}")
PLAYLIST_ID = re.compile(r"[A-Za-z0-9_-]{12,64}")
PLAIN_NAME = re.compile(r"[A-Za-z0-9_.-]+")

HOSTS = {
    "youtube.com",
    "www.youtube.com",
    "m.youtube.com",
    "music.youtube.com",
    "studio.youtube.com",
    "youtu.be",
    "www.youtu.be",
    "youtube-nocookie.com",
    "www.youtube-nocookie.com",
    "youtubekids.com",
    "www.youtubekids.com",
}
CHANNEL_PATHS = {"handle": "@", "id": "channel/", "user": "user/", "custom": "c/"}
VIDEO_PATHS = {"watch", "shorts", "live", "embed", "v", "e"}
OWN_PAGES = re.compile(
    "about|account|ads|attribution_link|clip|creators|feeds?|gaming|hashtag|howyoutubeworks|kids"
    "|logout|movies|music|oembed|paid_memberships|post|premium|redirect|reporthistory|results"
    "|signin|t|trending|tv|upload|xml"
)


def parse_id(text: str) -> Target | None:
    return Target("youtube", "id", text) if CHANNEL_ID.fullmatch(text) else None


def parse_handle(name: str) -> Target:
    return Target("youtube", "handle", _name(name, "handle", longest=30).lower())


def profile_url(target: Target) -> str | None:
    if target.kind not in CHANNEL_PATHS:
        return None
    return f"https://www.youtube.com/{CHANNEL_PATHS[target.kind]}{target.value}"


def redirect_destination(url: Url) -> str | None:
    if url.path == "/redirect" and url.host in HOSTS:
        return query_parameter(url.query, "q")
    if url.path == "/attribution_link" and url.host in HOSTS:
        inner = query_parameter(url.query, "u")
        return f"https://www.youtube.com{inner}" if inner.startswith("/") else inner
    if url.host == "consent.youtube.com":
        return query_parameter(url.query, "continue")
    return None


def parse_url(host: str, segments: list[str], query: str) -> Target:
    if not segments:
        raise NotAProfile("YouTube's home page names no channel")
    first = segments[0]
    second = segments[1] if len(segments) > 1 else ""
    section = first.lower()
    if host.endswith("youtu.be"):
        return _video(first)
    if first.startswith("@"):
        return parse_handle(first[1:])
    if host == "studio.youtube.com":
        return _studio(section, second)
    if section == "browse" and second.startswith("VL"):
        return _playlist(second.removeprefix("VL"))
    if section in ("channel", "browse"):
        return _channel(second)
    if section == "user":
        return Target("youtube", "user", _name(second, "user name"))
    if section == "c":
        return Target("youtube", "custom", _name(second, "custom name"))
    if segments == ["embed", "live_stream"]:
        return _channel(query_parameter(query, "channel"))
    if segments[-2:] == ["feeds", "videos.xml"]:
        return _feed(query)
    if section in ("watch", "playlist") and (video := query_parameter(query, "v")):
        return _video(video)
    if (
        section == "playlist"
        or segments == ["embed", "videoseries"]
        or (segments == ["watch"] and "list=" in query)
    ):
        return _playlist(query_parameter(query, "list"))
    if section in VIDEO_PATHS:
        return _video(second)
    if OWN_PAGES.fullmatch(section):
        raise NotAProfile(f"YouTube's /{section} page names no channel")
    return Target("youtube", "custom", _name(first, "custom name"))


def _studio(section: str, value: str) -> Target:
    readers = {"channel": _channel, "video": _video, "playlist": _playlist}
    if section not in readers:
        raise NotAProfile("this page of YouTube Studio names no channel")
    return readers[section](value)


def _feed(query: str) -> Target:
    if user := query_parameter(query, "user"):
        return Target("youtube", "user", _name(user, "user name"))
    if playlist := query_parameter(query, "playlist_id"):
        return _playlist(playlist)
    return _channel(query_parameter(query, "channel_id"))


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


def _name(name: str, what: str, longest: int = 100) -> str:
    if len(name) <= longest and PLAIN_NAME.fullmatch(name):
        return name
    name = unicodedata.normalize("NFC", name)
    # Letters, numbers and marks: \w would refuse the vowel signs of Hindi and Thai.
    is_valid = all(c in "_-.·" or unicodedata.category(c)[0] in "LNM" for c in name)
    if not is_valid or not 0 < len(name) <= longest:
        raise NotAProfile(f"a YouTube {what} is up to {longest} letters, digits and _ - . ·")
    return name
