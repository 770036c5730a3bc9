import json
from pathlib import Path

from postbox import Job
from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.discovery.store.relations import find_related
from postbox.handlers.imports.outcomes import record_outcomes
from postbox.handlers.imports.store.runs import Outcome
from postbox.handlers.profiles.store.profiles import ProfileSnapshot, identity_of, store_profile


class ImportChirper(Job):
    item_id: int
    username: str

    async def handle(self, ctx):
        async with ctx.transaction(complete=True):
            await record_outcomes(ctx, [Outcome(self.item_id, await read(ctx, self.username))])


class RefreshChirper(Job):
    profile_id: int

    async def handle(self, ctx):
        await read(ctx, (await identity_of(ctx.db, self.profile_id)).handle)


class FindRelatedChirpers(Job):
    profile_id: int

    async def handle(self, ctx):
        await find_related(ctx.db, ctx.deps.settings.discovery, self.profile_id, "chirp")


async def read(ctx, username):
    """Store a profile as Chirp shows it. All of Chirp is one file."""
    shown = json.loads(Path("chirp.json").read_text())[username]
    snapshot = ProfileSnapshot(platform="chirp", external_id=username, handle=username, **shown)
    profile_id = await store_profile(ctx.db, snapshot)
    await digest_profiles(ctx.db, [profile_id])
    return profile_id
