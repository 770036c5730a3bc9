"""Made-up history with gaps, ties, zeros, hidden counts and broken rows.

It is held in plain Python and in the database.
"""

import random
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

DAY = date(2026, 3, 10)
HISTORY = 40
BROKEN = (-5, 2**63 - 1)


@dataclass
class Post:
    id: int
    published_at: datetime
    stats: dict  # day: (views, likes, comments)


@dataclass
class Profile:
    id: int
    platform: str
    category: str | None = None
    metrics: dict = field(default_factory=dict)  # day: (followers, views, posts)
    posts: list = field(default_factory=list)
    links: dict = field(default_factory=dict)  # watcher id: the day on which it was added
    at_noon: bool = True  # or else at any time of day

    def observed_at(self, day):
        return noon(day) if self.at_noon else observed_at(self.id, day)


def ago(days):
    return DAY - timedelta(days=days)


def noon(day):
    return datetime.combine(day, time(12), UTC)


def observed_at(record_id, day):
    """A time of day that differs between profiles and between days."""
    minutes = (record_id * 7919 + day.toordinal() ** 2 * 31) % 1440
    return datetime.combine(day, time(), UTC) + timedelta(minutes=minutes, seconds=record_id % 59)


def workspace_of(watcher_id):
    return 1 + watcher_id % 2


def make_profiles(count, seed):
    rng = random.Random(seed)
    return [_make_profile(id, rng) for id in range(1, count + 1)]


def _make_profile(id, rng):
    profile = Profile(id, rng.choice(["youtube", "instagram"]), rng.choice(["food", "music", None]))
    profile.at_noon = False
    count = rng.choice([0, 50, 900, 9_900, 9_900, 50_000, 2_000_000, 30_000_000])
    pace, spurt = rng.choice([0, 0, 0.001, -0.002, 0.01]), rng.choice([1, 1, 5])
    for days in range(rng.choice([HISTORY, HISTORY, HISTORY, 20, 7, 6, 2]), -3, -1):
        count += int(count * pace * (spurt if days < 7 else 1))
        shown = (
            int(str(count)[:3].ljust(len(str(count)), "0"))
            if profile.platform == "youtube"
            else count
        )
        if rng.random() > 0.15:
            profile.metrics[ago(days)] = tuple(
                _blur(value, rng) for value in (shown, count * 9, 50 - days)
            )
    for number in range(rng.choice([0, 1, 4, 8])):
        days = rng.randrange(-2, HISTORY)
        published_at = datetime.combine(ago(days), rng.choice([time.min, time(12), time.max]), UTC)
        stats = {
            ago(past): tuple(
                _blur(rng.choice([0, 10, 400]) * (days - past + 1), rng) for _ in range(3)
            )
            for past in range(days, -3, -1)
            if rng.random() > 0.3
        }
        profile.posts.append(Post(id * 100 + number, published_at, stats))
    profile.links = {
        watcher: ago(rng.choice([50, 50, 1, 0, -1])) for watcher in rng.sample(range(1, 41), id % 3)
    }
    return profile


def _blur(value, rng):
    return rng.choices([value, None, rng.choice(BROKEN)], [90, 8, 2])[0]


async def store(db, profiles):
    async def copy(table, columns, records):
        await db.copy_records_to_table(
            table, schema_name="creators", columns=columns.split(), records=records
        )

    posts = [(profile, post) for profile in profiles for post in profile.posts]
    await db.execute("insert into creators.workspaces (id, owner_id, name) values (2, 1, 'Second')")
    await db.execute(
        "select creators.ensure_stats_month($1::date - n) from generate_series(-2, 40) n", DAY
    )
    await copy(
        "watchers", "id workspace_id name", [(id, workspace_of(id), "w") for id in range(1, 41)]
    )
    await copy(
        "profiles",
        "id platform external_id title category",
        [(p.id, p.platform, str(p.id), f"Profile {p.id}", p.category) for p in profiles],
    )
    await copy(
        "profile_metrics",
        "profile_id day observed_at followers total_views post_count",
        [
            (p.id, day, p.observed_at(day), *counts)
            for p in profiles
            for day, counts in p.metrics.items()
        ],
    )
    await copy(
        "videos",
        "id profile_id external_id published_at",
        [(v.id, p.id, str(v.id), v.published_at) for p, v in posts],
    )
    await copy(
        "video_stats",
        "video_id day observed_at views likes comments",
        [
            (v.id, day, observed_at(v.id, day), *counts)
            for _, v in posts
            for day, counts in v.stats.items()
        ],
    )
    await copy(
        "watcher_profiles",
        "watcher_id profile_id added_at",
        [(watcher, p.id, noon(added)) for p in profiles for watcher, added in p.links.items()],
    )
