"""A local server that plays the YouTube Data API, youtube.com's feeds and pages, and Google's WebSub hub."""

from postbox.standins.youtube.server import YouTubeStandIn
from postbox.standins.youtube.world import Channel, Video

__all__ = ["Channel", "Video", "YouTubeStandIn"]
