"""The things that an owner is told, and how each is worded."""

from datetime import datetime
from typing import NamedTuple

import msgspec


class Wording(NamedTuple):
    headline: str
    detail: str
    url: str | None = None


class NewVideo(msgspec.Struct, tag="video", omit_defaults=True):
    external_id: str
    title: str | None
    # The rest is filled in when the mail is sent.
    url: str | None = None
    upcoming: bool | None = False  # None: its platform could not be asked
    starts_at: datetime | None = None

    def worded(self, profile: str) -> Wording:
        kind = {False: "New", True: "Upcoming", None: "New or upcoming"}[self.upcoming]
        detail = self.title or "Untitled"
        if self.upcoming and self.starts_at:
            detail += f" (starts {self.starts_at:%Y-%m-%d at %H:%M %Z})"
        return Wording(f"{kind} video from {profile}", detail, self.url)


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


class ProfileGone(msgspec.Struct, tag="gone"):
    def worded(self, profile: str) -> Wording:
        return Wording(
            f"{profile} can no longer be found",
            "It has left your totals and lists. Its history stays, and it returns if it is found.",
        )


News = NewVideo | ImportFinished | LeaderboardEntry | ProfileGone
