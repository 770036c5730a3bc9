from postbox.handlers.discovery.jobs.related import RecalculateRelatedScores
from postbox.handlers.platforms.base import Platform
from postbox.handlers.profiles.urls import NotAProfile, Target

from .jobs import FindRelatedChirpers, ImportChirper, RefreshChirper


class Chirp(Platform):
    name = "chirp"
    title = "Chirp"
    color = "#6ee7b7"
    hosts = sites = ("chirp.example",)

    def parse_url(self, host, segments, query):
        return self.parse_handle("".join(segments[:1]).removeprefix("@"))

    def parse_handle(self, name):
        if not name.isalnum():
            raise NotAProfile("a Chirp name is letters and digits")
        return Target("chirp", "handle", name.lower())

    def profile_url(self, target):
        return f"https://chirp.example/{target.value}"

    async def queue_import(self, ctx, run_id, items):
        await ctx.dispatch_many([ImportChirper(item_id=i.id, username=i.value) for i in items])

    def refresh_job(self, profile_id):
        return RefreshChirper(profile_id=profile_id)

    def search_job(self, profile_id, *, clicked):
        return FindRelatedChirpers(profile_id=profile_id)

    def rescore_job(self, profile_id):
        return RecalculateRelatedScores(profile_id=profile_id)


platform = Chirp()
