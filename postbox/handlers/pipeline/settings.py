"""The `[pipeline]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Section


class PipelineSettings(Section):
    """The nightly scores, leaderboards and trends."""

    growth_weight: Annotated[
        float, Meta(ge=0, description="Weight of 30-day growth in the score.")
    ] = 40
    engagement_weight: Annotated[
        float, Meta(ge=0, description="Weight of engagement in the score.")
    ] = 30
    regularity_weight: Annotated[
        float, Meta(ge=0, description="Weight of posting regularity in the score.")
    ] = 15
    views_weight: Annotated[
        float, Meta(ge=0, description="Weight of views per follower in the score.")
    ] = 15
    tiers: Annotated[
        tuple[int, ...], Meta(description="The follower counts at which a new tier begins.")
    ] = (
        10_000,
        100_000,
        1_000_000,
        10_000_000,
    )
    min_days: Annotated[int, Meta(ge=1, le=31, description="Days of data that a score needs.")] = 7
    min_followers: Annotated[
        int,
        Meta(
            ge=1,
            description="Smaller profiles are not scored, trending or ranked by growth in percent.",
        ),
    ] = 100
    leaderboard_size: Annotated[
        int, Meta(ge=1, le=1000, description="Places on each leaderboard.")
    ] = 100
    notify_rank: Annotated[
        int,
        Meta(ge=0, description="Owners hear when a profile of theirs enters this many top places."),
    ] = 10
    trending_threshold: Annotated[
        float,
        Meta(
            gt=0,
            description="The trend, in percent of followers a week, "
            "from which a profile is trending.",
        ),
    ] = 2
    batch_size: Annotated[int, Meta(ge=1, description="Profiles in one batch job.")] = 5000

    def __post_init__(self) -> None:
        if list(self.tiers) != sorted(set(self.tiers)):
            raise ValueError("pipeline.tiers must rise from one to the next")
