"""Resolves what a user pasted to a stored channel.

Only an exact answer counts: a channel is never guessed.
"""

import math
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from postbox import Context, Fail, Held, Hold, Release
from postbox.handlers.profiles.urls import NoSuchProfile, Target
from postbox.handlers.refusals import holding
from postbox.handlers.youtube.client.api import IDS_PER_CALL, YouTubeApi
from postbox.handlers.youtube.client.resources import Channel
from postbox.handlers.youtube.client.site import YouTubeSite
from postbox.handlers.youtube.jobs.channels import store_channels
from postbox.handlers.youtube.jobs.quota import DATA, PAGES, missing_key, one_call, per_call
from postbox.outbound.errors import Retryable

NOT_FOUND = {
    "id": "YouTube has no channel {}",
    "handle": "YouTube has no channel @{}",
    "user": "YouTube has no channel with the user name {}",
    "custom": "/c/{} does not lead to a channel for certain: import it by its @handle",
    "video": "YouTube has no public video {}",
    "playlist": "YouTube has no public playlist {}",
}


def estimate_units(targets: Sequence[Target]) -> int:
    """About how many Data API units it takes to resolve these."""
    kinds = Counter(target.kind for target in targets)
    by_id = kinds["id"] + kinds["custom"] + kinds["video"] + kinds["playlist"]
    packed = (by_id, kinds["video"], kinds["playlist"])
    shared_calls = sum(math.ceil(count / IDS_PER_CALL) for count in packed)
    return shared_calls + kinds["handle"] + kinds["user"]


async def resolve_channel(ctx: Context, target: Target, share: str) -> int:
    """Return one target's profile id. A host without a key releases the job for another."""
    if reason := missing_key(ctx.deps):
        raise Release(600, reason)
    resolved = (await resolve_channels(ctx, [target], share))[target]
    if isinstance(resolved, Exception):
        raise resolved
    return resolved


async def resolve_channels(
    ctx: Context, targets: Collection[Target], share: str
) -> dict[Target, int | Exception]:
    """Give each target its profile id, or the error that stopped it and nothing else."""
    lookup = _Lookup(ctx, share)
    await lookup.names([target for target in targets if target.kind in ("handle", "user")])
    await lookup.pages([target for target in targets if target.kind == "custom"])
    await lookup.videos([target for target in targets if target.kind == "video"])
    await lookup.playlists([target for target in targets if target.kind == "playlist"])
    await lookup.ids([target for target in targets if target.kind == "id"])
    profile_ids = await store_channels(ctx, lookup.channels.values())
    return {
        target: profile_ids.get(lookup.owners.get(target) or "")
        or lookup.errors.get(target)
        or NoSuchProfile(NOT_FOUND[target.kind].format(target.value))
        for target in targets
    }


class _Lookup:
    """Finds the channel that owns each target, with a step for each kind of target."""

    def __init__(self, ctx: Context, share: str) -> None:
        self._ctx = ctx
        self._share = share
        self.owners: dict[Target, str | None] = {}
        self.channels: dict[str, Channel] = {}
        self.errors: dict[Target, Exception] = {}

    async def names(self, targets: Sequence[Target]) -> None:
        for target in targets:
            with self._on_behalf_of([target]):
                async with self._call() as api:
                    if target.kind == "handle":
                        channel = await api.channel_with_handle(target.value)
                    else:
                        channel = await api.channel_of_user(target.value)
                    if channel:
                        self.owners[target] = channel.id
                        self.channels[channel.id] = channel

    async def pages(self, targets: Sequence[Target]) -> None:
        for target in targets:
            with self._on_behalf_of([target]), holding(PAGES):
                await self._ctx.spend(PAGES)
                site = self._ctx.deps.client(YouTubeSite)
                self.owners[target] = await site.channel_behind(target.value)

    async def videos(self, targets: Sequence[Target]) -> None:
        for group in per_call(targets):
            with self._on_behalf_of(group):
                async with self._call() as api:
                    found = await api.videos([target.value for target in group])
                self.owners |= {
                    target: found[target.value].channel_id
                    for target in group
                    if target.value in found
                }

    async def playlists(self, targets: Sequence[Target]) -> None:
        for group in per_call(targets):
            with self._on_behalf_of(group):
                async with self._call() as api:
                    found = await api.playlist_owners([target.value for target in group])
                self.owners |= {target: found.get(target.value) for target in group}

    async def ids(self, targets: Sequence[Target]) -> None:
        """Comes last, so that the ids that the other steps found share its calls."""
        self.owners |= {target: target.value for target in targets}
        wanted = sorted(
            {owner for owner in self.owners.values() if owner and owner not in self.channels}
        )
        for group in per_call(wanted):
            served = [target for target, owner in self.owners.items() if owner in group]
            with self._on_behalf_of(served):
                async with self._call() as api:
                    self.channels |= await api.channels(group)

    @asynccontextmanager
    async def _call(self) -> AsyncIterator[YouTubeApi]:
        """Pay for one call, unless an earlier one was held.

        A hold takes effect only when the jobs end, so the rest must not ask meanwhile.
        """
        for error in self.errors.values():
            if isinstance(error, Hold) and error.limit == DATA:
                raise error
        async with one_call(self._ctx, DATA, self._share) as api:
            yield api

    @contextmanager
    def _on_behalf_of(self, targets: Sequence[Target]) -> Iterator[None]:
        """Record a refusal or an outage as the error of these targets, and go on."""
        try:
            yield
        except (Held, Hold, Fail, Retryable) as error:
            self.errors |= dict.fromkeys(targets, error)
