"""The three things that an owner is told, and how each is worded."""

from typing import NamedTuple
from urllib.parse import quote

import msgspec


class Wording(NamedTuple):
    headline: str
    detail: str
    url: str | None = None


class NewVideo(msgspec.Struct, tag="video"):
    external_id: str
    title: str | None

    def worded(self, profile: str) -> Wording:
        url = f"https://www.youtube.com/watch?v={quote(self.external_id, safe='')}"
        return Wording(f"New video from {profile}", self.title or "Untitled", url)


class ImportFinished(msgspec.Struct, tag="import"):
    import_id: int
    total: int
    failed: int

    def worded(self, profile: str) -> Wording:
        outcome = (
            f"{self.total - self.failed:,} of {self.total:,} imported, {self.failed:,} failed."
        )
        return Wording(f"Import {self.import_id} has finished", outcome)


class LeaderboardEntry(msgspec.Struct, tag="leaderboard"):
    metric: str
    period: int
    rank: int

    def worded(self, profile: str) -> Wording:
        board = "score" if self.metric == "score" else f"{self.period}-day follower {self.metric}"
        return Wording(f"{profile} has entered a leaderboard", f"Number {self.rank} by {board}.")


News = NewVideo | ImportFinished | LeaderboardEntry
