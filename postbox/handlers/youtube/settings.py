"""The `[youtube]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Secret, Section


class YouTubeSettings(Section):
    """The YouTube Data API, channel feeds and WebSub."""

    api_key: Annotated[
        Secret, Meta(description="Data API key; without one, jobs that need it wait.")
    ] = ""
    api_url: Annotated[str, Meta(description="The Data API, up to /youtube/v3.")] = (
        "https://youtube.googleapis.com/youtube/v3"
    )
    site_url: Annotated[str, Meta(description="Where feeds and channel pages are read.")] = (
        "https://www.youtube.com"
    )
    hub_url: Annotated[str, Meta(description="The WebSub hub.")] = (
        "https://pubsubhubbub.appspot.com/subscribe"
    )
    lease_seconds: Annotated[
        int, Meta(ge=60, description="The subscription lease to ask the hub for.")
    ] = 864_000
    poll_minutes: Annotated[
        int, Meta(ge=5, description="Between feed polls of a channel with no subscription.")
    ] = 30
    subscribed_poll_minutes: Annotated[
        int, Meta(ge=5, description="Between polls while pushes arrive.")
    ] = 1440
    new_video_hours: Annotated[
        int, Meta(ge=1, description="A first-seen video older than this is no news.")
    ] = 48
    statistics_days: Annotated[
        int, Meta(ge=1, description="Videos up to this age get daily statistics.")
    ] = 30
    priority_runs_per_day: Annotated[
        int, Meta(ge=1, le=24, description="Refreshes a day of priority channels.")
    ] = 4
    related_candidates: Annotated[
        int, Meta(ge=1, le=50, description="Candidates taken from one search.")
    ] = 25
    retention_days: Annotated[
        int,
        Meta(
            ge=0, description="Delete YouTube statistics older than this many days; 0 keeps them."
        ),
    ] = 0
