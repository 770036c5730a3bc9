"""The made-up creators, and how their counts move from day to day."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product

DAYS = 60

# The handle's stem, the name, and the bio. Each is used with every one of the SPIN_OFFS.
THEMES = (
    ("krustenwerk", "Krustenwerk", "Sauerteig, Brezeln und Rezepte für jeden Tag"),
    ("daidokoro", "小さな台所", "毎日のかんたん料理とお弁当を紹介します"),
    ("matbakh", "مطبخ الحارة", "وصفات سهلة وحلويات شرقية لكل العائلة"),
    ("pixeltrail", "Pixel Trail 🎮", "Retro speedruns, hidden levels and gaming history"),
    ("sixstrings", "Six Strings", "Guitar lessons, chords and songs for beginners"),
    ("caminolento", "Camino Lento", "Viajes lentos con mochila y trenes nocturnos"),
    ("benchnotes", "Bench Notes", "Woodworking joints, chisels and workshop projects"),
    ("orbitlab", "Orbit Lab", "Space physics, rockets and telescopes explained"),
    ("tinyrobots", "Tiny Robots", "Robots, soldering and coding projects"),
    ("matinyoga", "Matin Yoga", "Yoga douce et respiration pour chaque matin"),
)
SPIN_OFFS = (
    ("", ""),
    ("live", "Live"),
    ("clips", "Clips"),
    ("school", "School"),
    ("extra", "Extra"),
)
HASHTAGS = ("tutorial", "tutorials", "podcast", "podcasts")


@dataclass(frozen=True)
class Post:
    number: int
    published_at: datetime
    reach: int

    def counts(self, at: datetime) -> tuple[int, int, int]:
        """Views, likes and comments, which come quickly at first."""
        views = round(self.reach * (1 - 0.6 ** ((at - self.published_at) / timedelta(days=1))))
        return views, views // (15 + self.number % 20), views // 300


@dataclass(frozen=True)
class Creator:
    on_youtube: bool
    handle: str
    name: str
    bio: str
    followers: list[int]
    """For each of the last DAYS days, and then today."""
    posts: list[Post]


def make_cast(now: datetime) -> list[Creator]:
    """Fifty YouTube channels, and an Instagram account for the first twenty."""
    rng = random.Random(1)
    cast = []
    for number, ((suffix, subtitle), (stem, name, bio)) in enumerate(product(SPIN_OFFS, THEMES)):
        handle = f"{stem}{suffix}"
        title = f"{name} {subtitle}".strip()
        text = f"#{rng.choice(HASHTAGS)} {bio}"
        if number < 20:
            cast.append(
                make_creator(False, handle, title, f"{text}\nhttps://youtube.com/@{handle}", now)
            )
            text += f"\nhttps://instagram.com/{handle}"
        cast.append(make_creator(True, handle, title, text, now))
    return cast


def make_creator(on_youtube: bool, handle: str, name: str, bio: str, now: datetime) -> Creator:
    rng = random.Random(f"{on_youtube} {handle}")
    count = 10 ** rng.uniform(3, 6.8)
    pace = rng.uniform(-0.001, 0.005)
    spurt = rng.choice([0, 0, 0, 0, 0.012])
    followers = []
    for age in range(DAYS, -1, -1):
        count *= 1 + pace + spurt * (age < 8) + rng.gauss(0, 0.001)
        followers.append(_three_figures(int(count)) if on_youtube else int(count))
    ages = sorted((rng.uniform(1.5, DAYS) for _ in range(rng.randint(3, 12))), reverse=True)
    posts = [
        Post(rng.getrandbits(40), now - timedelta(days=age), int(count * rng.uniform(0.1, 1.5)))
        for age in ages
    ]
    return Creator(on_youtube, handle, name, bio, followers, posts)


def _three_figures(count: int) -> int:
    return int(str(count)[:3].ljust(len(str(count)), "0"))
