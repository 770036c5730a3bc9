"""The jobs of the folder in which these tests run commands."""

import asyncio
from pathlib import Path

from postbox import Job, Limit

LIMITS = {"api": Limit(rate=1_000, per=1, daily=100)}


class Say(Job):
    text: str = ""

    async def handle(self, ctx):
        return self.text


class Break(Job):
    until: str = "never"  # a file

    async def handle(self, ctx):
        if not Path(self.until).exists():
            raise ValueError("broken\x1b[2J")


class Brittle(Break):
    tries = 1


class Single(Brittle):
    unique = True


class Linger(Job):
    until: str = "never"  # a file

    async def handle(self, ctx):
        while not Path(self.until).exists():
            await asyncio.sleep(0.01)


class CallApi(Say):
    queue = "api"
    limits = ("api",)
    secret = ("text",)


class Report(Say):
    schedule = "0 3 * * *"
