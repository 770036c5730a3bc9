"""Each profile's figures, score and trend for a day."""

from datetime import date

from postbox.database import Database, Queries
from postbox.handlers import platforms
from postbox.handlers.pipeline.settings import PipelineSettings

sql = Queries(__file__)


async def profile_ranges(db: Database, size: int) -> list[tuple[int, int]]:
    return [(row["first_id"], row["last_id"]) for row in await db.fetch(sql.profile_ranges, size)]


async def store_figures(
    db: Database, day: date, first_id: int, last_id: int, settings: PipelineSettings
) -> None:
    await db.execute(sql.clear_figures, day, first_id, last_id)
    await db.execute(
        sql.store_figures,
        day,
        first_id,
        last_id,
        settings.tiers,
        settings.min_days,
        settings.min_followers,
        [platform.name for platform in platforms.every() if platform.may_omit_post_times],
    )


async def store_scores(db: Database, day: date, settings: PipelineSettings) -> None:
    """Percentiles compare all profiles, so this runs once every batch has stored its figures."""
    weights = (
        settings.growth_weight,
        settings.engagement_weight,
        settings.regularity_weight,
        settings.views_weight,
    )
    with_views = [platform.name for platform in platforms.every() if platform.shows_views]
    await db.execute(sql.clear_scores, day)
    await db.execute(sql.store_scores, day, *weights, settings.min_followers, with_views)


async def store_trends(db: Database, day: date, first_id: int, last_id: int) -> None:
    rounding = [platform.name for platform in platforms.every() if platform.rounds_followers]
    await db.execute(sql.clear_trends, day, first_id, last_id)
    await db.execute(sql.store_trends, day, first_id, last_id, rounding)
