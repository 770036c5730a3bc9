"""The JSON, Atom and HTML in which YouTube describes channels and videos."""

from datetime import datetime, timedelta
from html import escape
from typing import Any

import msgspec

from postbox.handlers.youtube.standin.world import Channel, Video

Json = dict[str, Any]

PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n'
NAMESPACES = (
    'xmlns:yt="http://www.youtube.com/xml/schemas/2015" xmlns="http://www.w3.org/2005/Atom"'
)
TOPIC = "https://www.youtube.com/xml/feeds/videos.xml?channel_id="
CONSENT_PAGE = (
    "<!DOCTYPE html><html><head><title>Before you go on to YouTube</title>"
    '<link rel="canonical" href="https://consent.youtube.com/m"></head><body>'
    '<form method="POST" action="https://consent.youtube.com/save"><button>Accept all</button>'
    "</form></body></html>"
)


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def channel_item(channel: Channel) -> Json:
    statistics: Json = {
        "viewCount": str(channel.views),
        "hiddenSubscriberCount": channel.subscribers is None,
        "videoCount": str(sum(video.in_api for video in channel.uploads)),
    }
    digits = str(channel.subscribers or 0)
    statistics["subscriberCount"] = digits[:3].ljust(
        len(digits), "0"
    )  # rounded down to three figures
    snippet = {
        "title": channel.title,
        "description": channel.description,
        "customUrl": f"@{channel.handle.lower()}",
        "publishedAt": "2015-06-01T12:00:00Z",
        "thumbnails": {
            "default": {"url": f"https://avatars.example/{channel.id}", "width": 88, "height": 88}
        },
    }
    return {
        "kind": "youtube#channel",
        "id": channel.id,
        "snippet": snippet | ({"country": channel.country} if channel.country else {}),
        "statistics": statistics,
        "contentDetails": {"relatedPlaylists": {"uploads": f"UU{channel.id[2:]}"}},
        "brandingSettings": {"channel": {"keywords": channel.keywords} if channel.keywords else {}},
    }


def video_item(video: Video, now: datetime) -> Json:
    counts = {"viewCount": video.views, "likeCount": video.likes, "commentCount": video.comments}
    item: Json = {
        "kind": "youtube#video",
        "id": video.id,
        "snippet": {
            "channelId": video.channel_id,
            "title": video.title,
            "publishedAt": timestamp(video.published_at),
            "liveBroadcastContent": "upcoming" if video.duration in (None, "P0D") else "none",
        },
        "contentDetails": {"duration": video.duration} if video.duration else {},
        "statistics": {name: str(count) for name, count in counts.items() if count is not None},
    }
    if video.starts_at:
        item["liveStreamingDetails"] = {"scheduledStartTime": timestamp(video.starts_at)}
    if video.starts_at and now < video.starts_at:
        item["snippet"]["liveBroadcastContent"] = "upcoming"
        item["contentDetails"] = {}
        item["statistics"] = dict.fromkeys(counts, "0")
    elif video.ends_at and now < video.ends_at:
        item["snippet"]["liveBroadcastContent"] = "live"
        item["contentDetails"] = {"duration": "P0D"}
    return item | video.overrides


def statistics_item(video: Video, now: datetime) -> Json:
    """An item of batchGetStats, which gives a duration in seconds, as "422s"."""
    item = video_item(video, now)
    details = item["contentDetails"]
    if "duration" in details:
        seconds = msgspec.convert(details["duration"], timedelta).total_seconds()
        details = {"duration": f"{seconds:.0f}s"}
    return {
        "kind": "youtube#videoStats",
        "id": video.id,
        "snippet": {"publishTime": timestamp(video.published_at)},
        "contentDetails": details,
        "statistics": item["statistics"],
    }


def entry(video: Video) -> str:
    return (
        f"<entry><id>yt:video:{video.id}</id><yt:videoId>{video.id}</yt:videoId>"
        f"<yt:channelId>{video.channel_id}</yt:channelId><title>{escape(video.title)}</title>"
        f'<link rel="alternate" href="https://www.youtube.com/watch?v={video.id}"/>'
        f"<author><name>A creator</name>"
        f"<uri>https://www.youtube.com/channel/{video.channel_id}</uri></author>"
        f"<published>{video.published_at.isoformat(timespec='seconds')}</published>"
        f"<updated>{video.published_at:%Y-%m-%dT%H:%M:%S}.123456789+00:00</updated></entry>"
    )


def push(*videos: Video) -> bytes:
    return (
        f'{PROLOG}<feed {NAMESPACES}><link rel="hub" href="https://pubsubhubbub.appspot.com"/>'
        f'<link rel="self" href="{TOPIC}{videos[0].channel_id}"/><title>YouTube video feed</title>'
        f"{''.join(map(entry, videos))}</feed>"
    ).encode()


def tombstone(video: Video, when: datetime) -> bytes:
    return (
        f'{PROLOG}<feed xmlns:at="http://purl.org/atompub/tombstones/1.0" '
        'xmlns="http://www.w3.org/2005/Atom">'
        f'<at:deleted-entry ref="yt:video:{video.id}" when="{when.isoformat()}">'
        f'<link href="https://www.youtube.com/watch?v={video.id}"/><at:by><name>A creator</name>'
        f"<uri>https://www.youtube.com/channel/{video.channel_id}</uri>"
        "</at:by></at:deleted-entry></feed>"
    ).encode()


def feed(channel: Channel) -> bytes:
    latest = [video for video in reversed(channel.uploads) if video.in_feed][:15]
    return (
        f"{PROLOG}<feed {NAMESPACES}><id>yt:channel:{channel.id[2:]}</id>"
        f"<yt:channelId>{channel.id[2:]}</yt:channelId>"
        f"<title>{escape(channel.title)}</title>{''.join(map(entry, latest))}</feed>"
    ).encode()


def page(channel: Channel) -> str:
    others = "".join(f'<a href="/channel/{featured}">Featured</a>' for featured in channel.featured)
    return (
        f"<!DOCTYPE html><html><head><title>{escape(channel.title)}</title></head><body>{others}"
        f'<link rel="canonical" href="https://www.youtube.com/channel/{channel.id}"></body></html>'
    )
