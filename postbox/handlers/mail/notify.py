"""Tells owners news. Each piece is told once, and commits with `db`."""

from datetime import date

from postbox import Postbox
from postbox.config import Settings
from postbox.database import Database
from postbox.handlers.mail import store as outbox
from postbox.handlers.mail.jobs import SendNotificationEmail
from postbox.handlers.mail.news import ImportFinished, LeaderboardEntry, News, NewVideo, ProfileGone
from postbox.handlers.pipeline.store.leaderboards import Newcomer
from postbox.handlers.unconfigured import say_once


async def notify_new_video(
    box: Postbox,
    db: Database,
    settings: Settings,
    *,
    profile_id: int,
    external_id: str,
    title: str | None,
) -> None:
    await _notify(
        box, db, settings, NewVideo(external_id, title), external_id, profile_id=profile_id
    )


async def notify_import_finished(
    box: Postbox,
    db: Database,
    settings: Settings,
    *,
    import_id: int,
    owner_id: int,
    total: int,
    failed: int,
) -> None:
    await _notify(
        box,
        db,
        settings,
        ImportFinished(import_id, total, failed),
        str(import_id),
        owner_id=owner_id,
    )


async def notify_leaderboard_entry(
    box: Postbox, db: Database, settings: Settings, day: date, entry: Newcomer
) -> None:
    news = LeaderboardEntry(entry.metric, entry.period, entry.rank)
    await _notify(box, db, settings, news, f"{day} {entry.profile_id}", profile_id=entry.profile_id)


async def notify_profile_gone(
    box: Postbox, db: Database, settings: Settings, day: date, profile_id: int
) -> None:
    await _notify(box, db, settings, ProfileGone(), f"{day} {profile_id}", profile_id=profile_id)


async def _notify(
    box: Postbox,
    db: Database,
    settings: Settings,
    news: News,
    key: str,
    *,
    owner_id: int | None = None,
    profile_id: int | None = None,
) -> None:
    if not settings.mail.host:
        say_once("Mail", "mail.host")
    elif ids := await outbox.add(db, news, key, owner_id=owner_id, profile_id=profile_id):
        await box.dispatch_many(
            [SendNotificationEmail(notification_id=id) for id in ids], connection=db
        )
