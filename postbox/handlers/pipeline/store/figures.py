"""Each profile's figures, score and trend for a day."""

from datetime import date

from postbox.database import Database, Queries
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
    )


async def store_scores(db: Database, day: date, settings: PipelineSettings) -> None:
    """Percentiles compare all profiles, so this runs once every batch has stored its figures."""
    weights = (
        settings.growth_weight,
        settings.engagement_weight,
        settings.regularity_weight,
        settings.views_weight,
    )
    await db.execute(sql.clear_scores, day)
    await db.execute(sql.store_scores, day, *weights, settings.min_followers)


async def store_trends(db: Database, day: date, first_id: int, last_id: int) -> None:
    await db.execute(sql.clear_trends, day, first_id, last_id)
    await db.execute(sql.store_trends, day, first_id, last_id)
