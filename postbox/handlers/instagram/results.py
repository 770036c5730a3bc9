"""What a collector sends for a profile. Unknown fields are ignored."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct

OLDEST_SCRAPE = timedelta(days=7)
CLOCK_SKEW = timedelta(hours=1)
OLDEST_POST = datetime(2000, 1, 1, tzinfo=UTC)

# Ids are strings, because JavaScript rounds numbers as long as a post's id.
Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}$(?!\n)")]
Count = Annotated[int, Meta(ge=-1, le=10**10, description="-1 or null when hidden")]
Text = Annotated[str, Meta(max_length=20_000)]
Time = Annotated[datetime, Meta(tz=True)]


class BadResult(ValueError):
    """The result cannot be right; the message names the field."""


class ScrapedPost(Struct):
    id: Id
    code: Annotated[str, Meta(max_length=100)] | None = None
    taken_at: Time | None = None
    caption: Text | None = None
    like_count: Count | None = None
    comment_count: Count | None = None


class ScrapedProfile(Struct):
    id: Id
    username: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._]{1,30}$(?!\n)")]
    full_name: Annotated[str, Meta(max_length=1000)] | None = None
    biography: Text | None = None
    follower_count: Count | None = None
    following_count: Count | None = None
    media_count: Count | None = None
    is_private: bool | None = None
    links: Annotated[list[Text], Meta(max_length=100)] | None = None
    posts: Annotated[list[ScrapedPost], Meta(max_length=1000)] | None = None
    scraped_at: Time | None = None


def check_times(result: ScrapedProfile, now: datetime) -> None:
    if result.scraped_at and not now - OLDEST_SCRAPE <= result.scraped_at <= now + CLOCK_SKEW:
        raise BadResult(
            f"`result.scraped_at` must lie between 7 days before and an hour after now, "
            f"{now:%Y-%m-%dT%H:%MZ}."
        )
    for index, post in enumerate(result.posts or ()):
        if post.taken_at and not OLDEST_POST <= post.taken_at <= now + CLOCK_SKEW:
            raise BadResult(
                f"`result.posts[{index}].taken_at` lies in the future or before the year 2000."
            )


def lacks_posts(result: ScrapedProfile) -> bool:
    """Whether the collector found no posts on a page that says it has some."""
    return result.posts == [] and not result.is_private and (result.media_count or 0) > 0


def is_signed_in(result: ScrapedProfile) -> bool:
    """Signed out, a page shows neither the number of posts nor their times."""
    has_times = any(post.taken_at for post in result.posts or ())
    return has_times or known(result.media_count) is not None


def known(count: int | None) -> int | None:
    return None if count == -1 else count
