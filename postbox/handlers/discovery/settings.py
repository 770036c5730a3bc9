"""The `[discovery]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Section


class DiscoverySettings(Section):
    """Related profiles, discovery through links, and sanitizing."""

    approved_link_points: Annotated[
        float, Meta(ge=0, description="Points for an approved link.")
    ] = 30
    parsed_link_points: Annotated[
        float, Meta(ge=0, description="Points for a parsed link or featured channel.")
    ] = 25
    mention_points: Annotated[float, Meta(ge=0, description="Points for an @mention.")] = 20
    name_points: Annotated[
        float, Meta(ge=0, description="The most points for the same handle or name.")
    ] = 20
    keyword_points: Annotated[
        float, Meta(ge=0, description="The most points for shared keywords.")
    ] = 40
    category_points: Annotated[float, Meta(ge=0, description="Points for the same category.")] = 5
    language_points: Annotated[float, Meta(ge=0, description="Points for the same language.")] = 5
    size_points: Annotated[
        tuple[float, ...],
        Meta(description="Points for a follower gap under 0.5, 1, 1.5, ... powers of ten."),
    ] = (10, 7, 4, 2)
    min_score: Annotated[
        float, Meta(ge=0, le=100, description="The score that a relation needs.")
    ] = 15
    max_relations: Annotated[
        int, Meta(ge=1, description="The most relations that one search adds.")
    ] = 25
    searches_per_hour: Annotated[
        int,
        Meta(ge=0, description="The most profiles whose relations the hourly schedule looks for."),
    ] = 2000
    links_per_day: Annotated[
        int, Meta(ge=0, description="The most links that one discovery run follows.")
    ] = 500
    sanitize_followers: Annotated[
        int, Meta(ge=0, description="Sanitize only profiles with fewer followers.")
    ] = 100
    sanitize_quiet_days: Annotated[
        int, Meta(ge=1, description="Sanitize only after this many days without a post.")
    ] = 180
    sanitize_grace_days: Annotated[
        int, Meta(ge=0, description="Sanitize only this long after first sight.")
    ] = 30
