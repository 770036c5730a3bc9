"""Made-up creators whose true counts are known at every moment. Times are days since the start."""

import random
from dataclasses import dataclass, field
from math import inf

DAYS = 33
CHANNELS = 240
ACCOUNTS = 40
DOWNTIME = (11.6, 13.7)
BREAKOUT_PACE = 0.06  # of the count at its start, each day
HOURS_TO_PEAK = 12


@dataclass
class Upload:
    kind: str  # video, premiere, stream or withdrawn
    published: float
    released: float
    peak_likes: int

    def likes(self, time):
        hours = max(0, time - self.released) * 24
        return round(self.peak_likes * min(1, hours / HOURS_TO_PEAK))


@dataclass(eq=False)
class Creator:
    handle: str
    platform: str
    start: int
    pace: float
    breaks_out: float = inf
    deleted: float = inf
    hides: float = inf
    unreadable_days: tuple = ()
    peak_likes: int = 0
    uploads: list = field(default_factory=list)

    def followers(self, time):
        steady = self.start + self.pace * time
        if time <= self.breaks_out:
            return steady
        return steady + BREAKOUT_PACE * self.followers(self.breaks_out) * (time - self.breaks_out)

    def gain(self, day, period):
        return self.followers(day + 1) - self.followers(day + 1 - period)

    def rounding(self, day):
        """How far a gain can be off because counts are rounded, and the gain itself is."""
        count = int(self.followers(day + 1))
        step = 10 ** max(0, len(str(count)) - 3) if self.platform == "youtube" else 1
        return step + 0.5

    def is_shown(self, time):
        return time < min(self.deleted, self.hides)


def make_creators(seed):
    rng = random.Random(seed)
    channels = [_steady(f"channel{n}", "youtube", n, rng) for n in range(CHANNELS)]
    accounts = [_steady(f"account{n}", "instagram", n, rng) for n in range(ACCOUNTS)]

    rising = [channels[4], accounts[0], channels[5], channels[8], accounts[1], channels[9]]
    for number, creator in enumerate(rising):
        creator.breaks_out = 17 + 2 * number + rng.random()

    # The fastest of all, so that a list which kept it would show it first.
    channels[12].pace = 50_000
    channels[12].deleted = 8.4
    channels[13].deleted = 19.2
    accounts[2].deleted = 22.5
    channels[14].hides = 15.3

    for account in accounts[10:25]:
        first = rng.choice([4, 7, 17, 20, 23, 27])
        account.unreadable_days = (first, first + 1)
    for channel in channels[20:30]:
        _add_uploads(channel, rng)
    return channels + accounts


def _steady(handle, platform, number, rng):
    """Most are small, so that rounding does not excuse a wrong gain."""
    start = int(10 ** rng.uniform(4, 7)) if number % 4 == 0 else rng.randrange(1000, 3000)
    pace = start * rng.uniform(0.0002, 0.004) if number % 4 == 0 else rng.uniform(48, 200)
    return Creator(handle, platform, start, pace)


def _add_uploads(channel, rng):
    likes = channel.peak_likes = rng.randrange(200, 2000)
    for kind, first_day in [("video", 6), ("stream", 16), ("video", 22), ("video", DAYS - 1)]:
        time = first_day + rng.uniform(0.1, 0.9)
        channel.uploads.append(Upload(kind, time, time, likes))
    channel.uploads += [
        Upload("premiere", 9.3, 19.7, likes),
        Upload("premiere", 25.2, DAYS + 9, likes),
        Upload("withdrawn", 18.1, 18.1, 3),
    ]
