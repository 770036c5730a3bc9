"""The doctor's check of the YouTube key. Trying it takes one request."""

from collections.abc import AsyncIterator

from postbox.handlers.key_checks import check_key
from postbox.handlers.youtube.client.api import YouTubeApi
from postbox.monitoring.doctor.findings import Finding
from postbox.outbound.deps import Deps


async def check(deps: Deps, try_keys: bool) -> AsyncIterator[Finding]:
    async def try_key() -> None:
        await deps.client(YouTubeApi).channel_with_handle("youtube")

    yield await check_key("YouTube", deps.settings.youtube.api_key, try_key if try_keys else None)
