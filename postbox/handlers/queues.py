"""The defaults of the built-in queues."""

from postbox import QueueDefaults

QUEUES = {
    "imports-youtube": QueueDefaults(tries=3, timeout=120),
    "imports-youtube-priority": QueueDefaults(tries=3, timeout=120),
    "imports-youtube-video": QueueDefaults(tries=3, timeout=120),
    "imports-youtube-video-priority": QueueDefaults(tries=3, timeout=120),
    "youtube-related-channels": QueueDefaults(tries=2, timeout=300),
    "ai-detection": QueueDefaults(tries=3, timeout=60),
}
