"""The formulas of docs/pipeline.md in Python, with default settings, to check the SQL against."""

from datetime import UTC, datetime, time, timedelta
from fractions import Fraction
from itertools import pairwise
from math import ceil
from statistics import mean

from tests.handlers.pipeline.seeded import DAY, ago, observed_at

WEIGHTS = {"monthly_growth": 40, "engagement": 30, "regularity": 15, "views_per_follower": 15}
ONE_DAY = timedelta(days=1)


def known(count):
    return count if count is not None and 0 <= count <= 10**13 else None


def end_of(day):
    return datetime.combine(day + ONE_DAY, time(), UTC)


def observations(profile, days, column=0):
    """The known counts among some days, with their times, oldest first."""
    return [
        (profile.observed_at(day), profile.metrics[day][column])
        for day in sorted(days)
        if known(profile.metrics[day][column]) is not None
    ]


def between(earlier, later, moment):
    return earlier[1] + (later[1] - earlier[1]) * ((moment - earlier[0]) / (later[0] - earlier[0]))


def looking_back(history, days):
    """How many days before the last observation are covered, and the count at their start."""
    moment = history[-1][0] - days * ONE_DAY
    for earlier, later in pairwise(history):
        if earlier[0] <= moment < later[0]:
            return days, between(earlier, later, moment)
    return (history[-1][0] - history[0][0]) / ONE_DAY, history[0][1]


def follower_history(profile):
    """None for a profile with no recent observation, and empty if that lacks the followers."""
    days = [day for day in profile.metrics if day <= DAY]
    if not days or max(days) < ago(7):
        return None
    history = observations(profile, days)
    return history if history and history[-1][0].date() >= max(days) - 2 * ONE_DAY else []


def figures(profile):
    history = follower_history(profile)
    if history is None:
        return None
    latest = history[-1][1] if history else None
    found = {"followers": latest, "tier": None, "enough_days": False, "monthly_growth": None}
    for period in (1, 7, 30):
        gain = gain_over(history, period)
        has_start = gain is not None and latest > gain
        found[f"gain_{period}"] = gain
        found[f"growth_{period}"] = 100 * gain / (latest - gain) if has_start else None
    if history:
        found["tier"] = sum(latest >= edge for edge in (10**4, 10**5, 10**6, 10**7))
        found["enough_days"] = (history[-1][0].date() - history[0][0].date()).days >= 6
        covered, start = looking_back(history, 30)
        if covered and start >= 100:
            found["monthly_growth"] = round(100 * (latest / start - 1) * 30 / covered, 6)
    return found | post_figures(profile, latest)


def gain_over(history, period):
    if not history or (period == 1 and history[-1][0].date() < ago(2)):
        return None
    covered, start = looking_back(history, period)
    return round((history[-1][1] - start) * period / covered) if covered >= period - 0.5 else None


def post_figures(profile, latest):
    weeks = set()
    reactions = []
    views = []
    for post in profile.posts:
        age = (DAY - post.published_at.date()).days
        days = [day for day in post.stats if day <= DAY and post.stats[day][:2] != (None, None)]
        seen, likes, comments = map(known, post.stats[max(days)] if days else [None] * 3)
        if not 0 <= age < 28 or seen == 0:
            continue
        weeks.add(age // 7)
        if days and observed_at(post.id, max(days)) - post.published_at >= ONE_DAY:
            reactions += [likes + (comments or 0)] if likes is not None else []
            views += [seen] if seen is not None else []
    has_posted = any(post.published_at.date() <= DAY for post in profile.posts)
    return {
        "engagement": 100 * mean(reactions) / latest if reactions and latest else None,
        "views_per_follower": mean(views) / latest if views and latest else None,
        "regularity": len(weeks) / 4 if has_posted else None,
    }


def scores(profiles):
    scored = [
        (profile, found)
        for profile in profiles
        if (found := figures(profile)) and found["enough_days"] and found["followers"] >= 100
    ]
    result = {}
    for profile, own in scored:
        peers = [
            found
            for p, found in scored
            if (p.platform, found["tier"]) == (profile.platform, own["tier"])
        ]
        parts = list(WEIGHTS) if profile.platform == "youtube" else list(WEIGHTS)[:3]
        points = [
            WEIGHTS[part] * percentile(own[part], [peer[part] for peer in peers])
            for part in parts
            if own[part] is not None
        ]
        if points:
            result[profile.id] = float(sum(points) / sum(WEIGHTS[part] for part in parts))
    return result


def percentile(value, values):
    return 100 * mean(
        Fraction((other < value) + (other <= value), 2) for other in values if other is not None
    )


def trend(profile):
    history = follower_history(profile)
    gain = gain_over(history, 7)
    if gain is None:
        return None
    week_ago = history[-1][1] - gain
    covered, start = looking_back(history, 28)
    if week_ago <= 0 or covered < 13.5:
        return None
    weeks = (covered - 7) / 7
    surplus = gain - (week_ago - start) / weeks
    largest = max(history[-1][1], week_ago, ceil(start))
    step = 10 ** max(0, len(str(largest)) - 3) if profile.platform == "youtube" else 1
    return 0 if abs(surplus) <= (step + 0.5) * (1 + 1 / weeks) else 100 * surplus / week_ago


def count_at(history, moment, reach):
    if not history or history[0][0] > moment:
        return None
    if history[-1][0] > moment:
        return history[-2][1] + int(between(*history[-2:], moment) - history[-2][1])
    (first_at, first), (last_at, last) = history[0], history[-1]
    if first_at == last_at:
        return last
    lead = min(moment - last_at, reach * ONE_DAY, 2 * (last_at - first_at))
    return max(0, last + int((last - first) * (lead / (last_at - first_at))))


def closing_count(profile, day, column):
    days = sorted(each for each in profile.metrics if each <= day + ONE_DAY)[-4:]
    is_shown = observations(profile, days[-1:], column)
    return count_at(observations(profile, days, column), end_of(day), reach=7 if is_shown else 0)


def rollup(profiles, watcher_ids):
    def members(day):
        return [p for p in profiles if any(p.links.get(id, ago(-9)) <= day for id in watcher_ids)]

    if not members(DAY):
        return None
    found = {
        "profiles": len(members(DAY)),
        "profiles_added": len(members(DAY)) - len(members(ago(1))),
        "profiles_removed": 0,
    }
    for column, name in enumerate(("followers", "views", "posts")):
        new, old = (
            {p.id: n for p in members(day) if (n := closing_count(p, day, column)) is not None}
            for day in (DAY, ago(1))
        )
        change = sum(new[id] - old[id] for id in new.keys() & old.keys())
        found[name] = sum(new.values()) if new else None
        found[f"{name}_change"] = change
        found[f"{name}_adjustment"] = sum(new.values()) - sum(old.values()) - change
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


def closing_views(post, day):
    counts = [
        (observed_at(post.id, each), post.stats[each][0])
        for each in sorted(post.stats)
        if each <= day + ONE_DAY and known(post.stats[each][0]) is not None
    ]
    history = [(post.published_at, 0), *(c for c in counts if c[0] > post.published_at)][-3:]
    return count_at(history, end_of(day), reach=3) or 0


def trending_videos(profiles):
    gains = {
        post.id: closing_views(post, DAY) - closing_views(post, ago(1))
        for profile in profiles
        for post in profile.posts
        if ago(6) <= post.published_at.date() <= DAY
        and any(known(post.stats.get(ago(n), [None])[0]) is not None for n in range(-1, 3))
    }
    rising = [(id, gain) for id, gain in gains.items() if gain > 0]
    return sorted(rising, key=lambda item: (-item[1], item[0]))
