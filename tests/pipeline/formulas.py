"""The formulas of docs/pipeline.md in plain Python, with default settings, to check the SQL against."""

from fractions import Fraction
from statistics import mean

from tests.pipeline.seeded import DAY, ago

WEIGHTS = {"growth_30": 40, "engagement": 30, "regularity": 15, "views_per_follower": 15}


def known(count):
    return count if count is not None and 0 <= count <= 10**13 else None


def counts(profile, column=0):
    return {
        day: row[column] for day, row in profile.metrics.items() if known(row[column]) is not None
    }


def followers(profile, days_ago, slack=2):
    history = counts(profile)
    return next(
        (
            history[ago(days)]
            for days in range(days_ago, days_ago + slack + 1)
            if ago(days) in history
        ),
        None,
    )


def figures(profile):
    latest = followers(profile, 0)
    if latest is None:
        return None
    found = {
        "followers": latest,
        "tier": sum(latest >= edge for edge in (10**4, 10**5, 10**6, 10**7)),
        "enough_days": sum(day <= DAY for day in counts(profile)) >= 7,
    }
    for days, slack in ((1, 0), (7, 2), (30, 2)):
        end, start = followers(profile, 0, slack), followers(profile, days, slack)
        gain = None if None in (start, end) else end - start
        found |= {
            f"gain_{days}": gain,
            f"growth_{days}": 100 * gain / start if gain is not None and start else None,
        }
    return found | post_figures(profile, latest)


def post_figures(profile, latest):
    ages = [((DAY - post.published_at.date()).days, post) for post in profile.posts]
    recent = [(age, post) for age, post in ages if 0 <= age < 28]
    days = [
        (post, max((day for day in post.stats if day <= DAY), default=None)) for _, post in recent
    ]
    stats = [[known(count) for count in post.stats[day]] for post, day in days if day]
    reactions = [likes + (comments or 0) for _, likes, comments in stats if likes is not None]
    views = [views for views, _, _ in stats if views is not None]
    return {
        "engagement": 100 * sum(reactions) / (len(reactions) * latest)
        if reactions and latest
        else None,
        "views_per_follower": sum(views) / (len(views) * latest) if views and latest else None,
        "regularity": len({age // 7 for age, _ in recent}) / 4
        if any(age >= 0 for age, _ in ages)
        else None,
    }


def scores(profiles):
    scored = [(p, found) for p in profiles if (found := figures(p)) and found["enough_days"]]
    result = {}
    for profile, own in scored:
        peers = [
            found
            for p, found in scored
            if (p.platform, found["tier"]) == (profile.platform, own["tier"])
        ]
        parts = [part for part in WEIGHTS if own[part] is not None]
        if parts:
            total = sum(
                WEIGHTS[part] * percentile(own[part], [peer[part] for peer in peers])
                for part in parts
            )
            result[profile.id] = float(total / sum(WEIGHTS[part] for part in parts))
    return result


def percentile(value, values):
    return 100 * mean(
        Fraction((other < value) + (other <= value), 2) for other in values if other is not None
    )


def trend(profile):
    now, week_ago, start = (followers(profile, days) for days in (0, 7, 28))
    if None in (now, start) or not week_ago:
        return None
    surplus = now - week_ago - Fraction(week_ago - start, 3)
    largest = max(now, week_ago, start)
    step = 10 ** (len(str(largest)) - 3) if profile.platform == "youtube" and largest >= 1000 else 0
    return 0 if abs(surplus) <= Fraction(4, 3) * step else float(100 * surplus / week_ago)


def rollup(profiles, watcher_id):
    members = [p for p in profiles if p.links.get(watcher_id, ago(-9)) <= DAY]
    if not members:
        return None
    found = {"profiles": len(members)}
    for column, name in enumerate(("followers", "views", "posts")):
        latest, change = [], 0
        for profile in members:
            history = counts(profile, column)
            week = [history[ago(days)] for days in range(8) if ago(days) in history]
            latest += week[:1]
            if DAY in history and len(week) > 1 and profile.links[watcher_id] < DAY:
                change += week[0] - week[1]
        found |= {name: sum(latest) if latest else None, f"{name}_change": change}
    return found


def leaderboard(profiles, metric, period, sign, stored_scores):
    values = {}
    for profile in profiles:
        found = figures(profile) or {}
        value = (
            stored_scores.get(profile.id) if metric == "score" else found.get(f"{metric}_{period}")
        )
        if (
            value
            and value * sign > 0
            and (metric != "growth" or found["followers"] - found[f"gain_{period}"] >= 100)
        ):
            values[profile.id] = value
    return sorted(values, key=lambda id: (-abs(values[id]), id))


def trending_videos(profiles):
    gains = {}
    for post in (
        post
        for profile in profiles
        for post in profile.posts
        if ago(6) <= post.published_at.date() <= DAY
    ):
        today, before = (known(post.stats.get(day, [None])[0]) for day in (DAY, ago(1)))
        before = 0 if post.published_at.date() == DAY else before
        if None not in (today, before) and today > before:
            gains[post.id] = today - before
    return sorted(gains.items(), key=lambda item: (-item[1], item[0]))
