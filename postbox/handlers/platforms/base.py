"""All that the other topics may ask of a platform."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from postbox import Context, Job
from postbox.database import Database
from postbox.handlers.imports.store.runs import OpenItem
from postbox.handlers.profiles.urls import NoSuchProfile, Target, Url


class Button(NamedTuple):
    """A button on a profile's page, which posts `body` to /api/profiles/{id}/`route`."""

    label: str
    route: str
    body: dict[str, Any] | None = None


class Platform(ABC):
    """A site with creators' profiles. The defaults suit one with exact counts and no budget."""

    name: str  # as stored, and as its folder is called

    # How it is shown

    title: str
    color: str  # of its preview cards, on a dark ground
    profiles_word = "profiles"
    followers_word = "followers"
    posts_word = "posts"
    buttons: Sequence[Button] = ()

    # What its figures mean

    shows_views = False  # then views count toward the score
    rounds_followers = False  # down, to three significant figures
    may_omit_followers = False  # then a missing count keeps the last one, and is not "hidden"
    may_omit_post_times = False  # then a recent post without a time leaves regularity unknown

    # Its URL forms

    hosts: Collection[str]  # all that `parse_url` reads
    sites: Sequence[str]  # text that holds one of these domains is meant as an address
    nicknames: Sequence[str] = ()  # as in a column's header, or before a mention in a bio
    id_start: str | None = None  # a pattern for text that begins like a bare id
    mistyped_id: str | None = None  # a pattern for text that is surely meant as one

    @abstractmethod
    def parse_url(self, host: str, segments: list[str], query: str) -> Target:
        """Read a URL on one of `hosts`, or raise NotAProfile."""

    @abstractmethod
    def parse_handle(self, name: str) -> Target:
        """Read a handle without its @, or raise NotAProfile."""

    @abstractmethod
    def profile_url(self, target: Target) -> str | None:
        """The usual URL of a target that is a profile. None for another, such as a video."""

    def parse_id(self, text: str) -> Target | None:
        """Read a bare id, if its form tells that it is this platform's."""
        return None

    def redirect_destination(self, url: Url) -> str | None:
        """The address in the URL's query, if it is one of this platform's redirect links."""
        return None

    def handle_in_mention(self, word: str) -> str:
        """The part of the word after an @ that can be a handle."""
        return word

    def is_export_row(self, cells: Sequence[str]) -> bool:
        """Whether a row is from the platform's own export, whose third cell is a title."""
        return False

    # Importing

    import_budget: str | None = None  # the limit whose units `estimate_units` counts

    @abstractmethod
    async def queue_import(self, ctx: Context, run_id: int, items: Sequence[OpenItem]) -> None:
        """Queue jobs that end these items with `record_outcomes`. Runs in a transaction."""

    def estimate_units(self, targets: Sequence[Target]) -> int:
        """About how much of `import_budget` it takes to import these."""
        return 0

    async def import_wait_reason(self, db: Database, item_id: int) -> str | None:
        """Why a pending item has not ended, if that is known."""
        return None

    async def start_following(self, ctx: Context, profile_ids: Sequence[int]) -> list[Job]:
        """Return the jobs to queue for profiles that were just imported. Runs in a transaction."""
        return []

    # Following a contact link. A platform answers at once, or queues a lookup.

    async def look_up(self, ctx: Context, target: Target, *, approved: bool) -> int | None:
        """Store the profile and return its id, or raise NoSuchProfile. None: use `queue_lookup`."""
        raise NoSuchProfile(f"links to {self.title} are not followed")

    async def queue_lookup(self, ctx: Context, target: Target, *, approved: bool) -> None:
        """Queue a job that settles the links to this target. Runs in a transaction."""
        raise NotImplementedError

    async def link_capacity(self, ctx: Context, wanted: int) -> int:
        """How many of the wanted number of links can be followed now."""
        return wanted

    # Refreshing. Routine refreshes are a scheduled job of the platform's own.

    def refresh_job(self, profile_id: int) -> Job | None:
        """The job that reads a profile again now. None if that cannot be asked for."""
        return None

    def retry(self, ctx: Context, profile_id: int, handle: str | None) -> None:
        """Queue, with `ctx.on_success`, a new read of a profile that was not found."""
        job = self.refresh_job(profile_id)
        if job:
            ctx.on_success(job)

    # Mail about new videos

    def video_url(self, external_id: str) -> str | None:
        return None

    def video_lookups(self, external_ids: Sequence[str]) -> list[Job]:
        """The jobs that ask whether these videos are withdrawn or upcoming."""
        return []

    # Relating

    @abstractmethod
    def search_job(self, profile_id: int, *, clicked: bool) -> Job:
        """The job that finds a profile's relations on this platform."""

    @abstractmethod
    def rescore_job(self, profile_id: int) -> Job:
        """The job that scores a profile's stored relations again."""

    async def search_capacity(self, ctx: Context, wanted: int, seconds: float) -> int:
        """How many of the wanted number of routine searches can be served in that time."""
        return wanted
