"""A local server that plays the YouTube Data API, its feeds and pages, and the WebSub hub."""

from postbox.handlers.youtube.standin.server import USUAL_FEED_OUTAGE, YouTubeStandIn
from postbox.handlers.youtube.standin.world import Channel, Video

__all__ = ["USUAL_FEED_OUTAGE", "Channel", "Video", "YouTubeStandIn"]
