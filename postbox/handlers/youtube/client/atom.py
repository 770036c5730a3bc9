"""Reads the Atom documents of pushes and channel feeds."""

from dataclasses import dataclass
from datetime import datetime
from xml.etree import ElementTree

from postbox.handlers.youtube.client.resources import parse_time
from postbox.handlers.youtube.urls import VIDEO_ID

ATOM = "{http://www.w3.org/2005/Atom}"
YT = "{http://www.youtube.com/xml/schemas/2015}"
TOMBSTONES = "{http://purl.org/atompub/tombstones/1.0}"


class MalformedFeed(ValueError):
    pass


@dataclass(slots=True, frozen=True)
class Entry:
    video_id: str
    title: str | None
    published_at: datetime | None


@dataclass(slots=True, frozen=True)
class Feed:
    entries: list[Entry]
    deleted: list[str]


def parse_feed(document: bytes, channel_id: str) -> Feed:
    """Return what the document says about this channel. Entries for any other are dropped."""
    root = _parse(document)
    entries = []
    for entry in root.findall(f"{ATOM}entry"):
        video_id = _text(entry, f"{YT}videoId")
        # Some documents leave the UC off channel ids.
        is_ours = _text(entry, f"{YT}channelId") in (channel_id, channel_id[2:])
        if is_ours and VIDEO_ID.fullmatch(video_id):
            published_at = parse_time(_text(entry, f"{ATOM}published"))
            entries.append(Entry(video_id, entry.findtext(f"{ATOM}title"), published_at))
    deleted = []
    for tombstone in root.findall(f"{TOMBSTONES}deleted-entry"):
        video_id = tombstone.get("ref", "").removeprefix("yt:video:")
        deleted_by = _text(tombstone, f"{TOMBSTONES}by/{ATOM}uri").partition("/channel/")[2]
        if deleted_by in (channel_id, "") and VIDEO_ID.fullmatch(video_id):
            deleted.append(video_id)
    return Feed(entries, deleted)


def _parse(document: bytes) -> ElementTree.Element:
    # Entities can only be declared in a DOCTYPE.
    # In UTF-8 without NULs, one cannot hide from a plain search.
    if b"<!DOCTYPE" in document or b"\0" in document:
        raise MalformedFeed("a feed must be UTF-8 XML without a DOCTYPE")
    try:
        root = ElementTree.fromstring(document.decode("utf-8-sig"))
    except (ElementTree.ParseError, UnicodeDecodeError) as error:
        raise MalformedFeed(f"not well-formed XML: {error}") from None
    if root.tag != f"{ATOM}feed":
        raise MalformedFeed("not an Atom feed")
    return root


def _text(element: ElementTree.Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
