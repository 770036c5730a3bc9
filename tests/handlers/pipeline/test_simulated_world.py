"""The figures of 33 days, against the truth. The run takes a while, so it serves all checks."""

from bisect import bisect
from datetime import date, timedelta
from itertools import pairwise, product

import pytest

from postbox.testing.servers import serve
from tests.handlers.pipeline.simulation import FIRST_HOUR, PRO_WATCHES, SETTINGS, Simulation
from tests.handlers.pipeline.world import DAYS, make_creators
from tests.handlers.youtube.support import UNPACED, Tube

SEED = 12
FIRST_FULL_DAY = 2
TIERS = (10**4, 10**5, 10**6, 10**7)
MEASURES = ("followers", "views", "posts")


@pytest.fixture
async def world(start_service):
    tube = Tube()
    async with serve(tube.app) as url:
        tube.service = await start_service(
            youtube=tube.settings(url), http={"public_url": "{url}"}, limits=UNPACED, **SETTINGS
        )
        tomorrow = tube.now() + timedelta(days=1)
        await tube.travel_to(tomorrow.replace(hour=FIRST_HOUR, minute=0, second=0))
        simulation = Simulation(tube, make_creators(SEED), SEED)
        await simulation.run()
        yield simulation


@pytest.mark.timeout(300)
async def test_the_figures_of_a_simulated_world_are_true(world):
    checks = (wrong_gains, wrong_lists, wrong_scores, wrong_trends, wrong_totals, wrong_engagement)
    found = {check.__name__: [fault async for fault in check(world)] for check in checks}
    assert {name: (len(faults), faults[:3]) for name, faults in found.items() if faults} == {}

    # The world is hard enough: the difference between two days' rows is often wrong in it.
    naive = await world.tube.db.fetch(
        "select profile_id, day, followers - lag(followers) over"
        " (partition by profile_id order by day) from creators.profile_metrics"
    )
    assert len(list(gains_beyond_rounding(world, naive))) > 500


def gains_beyond_rounding(world, rows):
    gains = {(profile_id, world.day_number(day)): gain for profile_id, day, gain in rows}
    for creator, day in product(world.creators, range(FIRST_FULL_DAY, DAYS)):
        gain = gains.get((world.ids[creator], day))
        if gain is not None and day + 1 < creator.breaks_out:
            allowed = max(0.02 * creator.pace, creator.rounding(day))
            if abs(gain - creator.pace) > allowed:
                yield f"{creator.handle} gained {creator.pace:.0f} on day {day}, not {gain}"


async def wrong_gains(world):
    rows = await world.tube.db.fetch(
        "select profile_id, day, gain_1 from creators.daily_figures where gain_1 is not null"
    )
    for fault in gains_beyond_rounding(world, rows):
        yield fault
    known = {(profile_id, world.day_number(day)) for profile_id, day, _ in rows}
    observations = await world.tube.db.fetch("select profile_id, day from creators.profile_metrics")
    seen = {(profile_id, world.day_number(day)) for profile_id, day in observations}
    for creator, day in product(world.creators, range(FIRST_FULL_DAY, DAYS)):
        has_gain = (world.ids[creator], day) in known
        # A scrape's last try may end after midnight, and so cost its account a third day.
        follows_unreadable = day - 1 in creator.unreadable_days[-1:]
        is_excused = follows_unreadable and (world.ids[creator], day) not in seen
        if creator.is_shown(day + 1) and not has_gain and not is_excused:
            yield f"{creator.handle} has no gain on day {day}"
        if day > creator.deleted + 1 and has_gain:
            yield f"{creator.handle} was deleted, and has a gain on day {day}"


def bounds(creator, metric, day, period):
    """The least and the most that rounding lets a figure be."""
    gain = creator.gain(day, period)
    slack = creator.rounding(day)
    if metric == "gain":
        return gain - slack, gain + slack
    # Growth is also measured from a rounded count.
    start = creator.followers(day + 1 - period)
    return 100 * (gain - slack) / (start + slack), 100 * (gain + slack) / (start - slack)


async def wrong_lists(world):
    by_id = {profile_id: creator for creator, profile_id in world.ids.items()}
    for metric, period in product(("gain", "growth"), (1, 7, 30)):
        for day in range(period + 1, DAYS):
            query = f"metric={metric}&period={period}&date={world.at(day).date()}"
            places = (await world.tube.get(f"/api/leaderboards?{query}"))["items"]
            shown = [creator for creator in world.creators if creator.is_shown(day + 1)]
            cutoff = sorted(bounds(creator, metric, day, period)[0] for creator in shown)[-100]
            listed = [by_id[place["profile_id"]] for place in places]
            belong = sum(
                creator.is_shown(day) and bounds(creator, metric, day, period)[1] >= cutoff
                for creator in listed
            )
            if belong < 98:
                yield f"{belong} belong on the list of {query}, day {day}"


def score_bounds(creators, day):
    """The least and the most that each score can be. Posts may earn all of their 60 points."""
    period = min(30, day + 1 - FIRST_HOUR / 24)
    growth = {creator: bounds(creator, "growth", day, period) for creator in creators}
    group = {
        creator: (creator.platform, bisect(TIERS, creator.followers(day + 1)))
        for creator in creators
    }
    scores = {}
    for creator, (least, most) in growth.items():
        peers = [growth[peer] for peer in creators if group[peer] == group[creator]]
        surely_below = sum(highest < least for _, highest in peers)
        perhaps_below = sum(lowest <= most for lowest, _ in peers) - 1
        weight = 40 if creator.platform == "youtube" else 40 / 0.85
        scores[creator] = (
            weight * (surely_below + 0.5) / len(peers),
            weight * (perhaps_below + 0.5) / len(peers) + (60 if creator.uploads else 0),
        )
    return scores


async def wrong_scores(world):
    by_id = {profile_id: creator for creator, profile_id in world.ids.items()}
    for day in range(8, DAYS):
        query = f"metric=score&period=30&date={world.at(day).date()}"
        places = (await world.tube.get(f"/api/leaderboards?{query}"))["items"]
        scores = score_bounds([each for each in world.creators if each.is_shown(day + 1)], day)
        cutoff = sorted(least for least, _ in scores.values())[-100]
        deserving = {creator for creator, (_, most) in scores.items() if most >= cutoff}
        belong = sum(by_id[place["profile_id"]] in deserving for place in places)
        if belong < 98:
            yield f"{belong} belong on the list of {query}"


async def wrong_trends(world):
    for creator in world.creators:
        days = [day for day, ids in world.trending.items() if world.ids[creator] in ids]
        if days and days[0] + 1 < creator.breaks_out:
            yield f"{creator.handle} grew steadily, and trended on day {days[0]}"
        if creator.breaks_out < DAYS and not (days and days[0] <= creator.breaks_out + 2):
            yield f"{creator.handle} broke out at {creator.breaks_out:.1f}, and trended on {days}"


async def wrong_totals(world):
    tube = world.tube
    pro = world.pro_workspace
    for owner_id in (1, pro.owner_id):
        await tube.get(f"/api/owners/{owner_id}/snapshot")
    await tube.service.drain()
    series = {
        "workspace": (await tube.get("/api/workspaces/1/rollups"))["items"],
        "owner": (await tube.get("/api/owners/1/snapshot"))["days"],
        "PRO workspace": (await tube.get(f"/api/workspaces/{pro.id}/rollups"))["items"],
        "PRO owner": (await tube.get(f"/api/owners/{pro.owner_id}/snapshot"))["days"],
    }
    for name, rows in series.items():
        days = {world.day_number(date.fromisoformat(row["day"])): row for row in reversed(rows)}
        if missing := set(range(4, DAYS)) - days.keys():
            yield f"the {name} lacks days {missing}"
        for (_, before), (day, row) in pairwise(days.items()):
            for fault in disagreements(before, row):
                yield f"{name}, day {day}: {fault}"
        for day in days.keys() & range(4, DAYS):
            members = world.creators
            if name.startswith("PRO"):
                members = world.favourites if day + 1 < PRO_WATCHES[1] else world.favourites[:5]
            for fault in untruths(members, day, days[day]):
                yield f"{name}, day {day}: {fault}"


def disagreements(before, row):
    if row["profiles"] != before["profiles"] + row["profiles_added"] - row["profiles_removed"]:
        yield "the profiles do not add up"
    for measure in MEASURES:
        moved = row[f"{measure}_change"] + row[f"{measure}_adjustment"]
        if (row[measure] or 0) != (before[measure] or 0) + moved:
            yield f"the {measure} do not add up"


def untruths(members, day, row):
    # It takes some days to be sure that a profile is gone, or hides its count.
    if any(0 < day + 1 - min(creator.deleted, creator.hides) < 6 for creator in members):
        return
    present = [creator for creator in members if day < creator.deleted]
    shown = [creator for creator in present if creator.is_shown(day)]
    slack = sum(creator.rounding(day) for creator in shown)
    total = sum(creator.followers(day + 1) for creator in shown)
    change = sum(creator.gain(day, 1) for creator in shown)
    if row["profiles"] != len(present):
        yield f"{row['profiles']} profiles, not {len(present)}"
    if abs(row["followers"] - total) > slack:
        yield f"{row['followers']} followers, not {total:.0f}"
    if abs(row["followers_change"] - change) > slack:
        yield f"a change of {row['followers_change']}, not {change:.0f}"


async def wrong_engagement(world):
    for creator in world.creators:
        if creator.uploads:
            figures = await world.tube.get(f"/api/profiles/{world.ids[creator]}/figures")
            truth = 100 * creator.peak_likes / figures["followers"]
            if figures["engagement"] != pytest.approx(truth, rel=0.02):
                yield f"{creator.handle} has engagement {truth:.2f}, not {figures['engagement']}"
