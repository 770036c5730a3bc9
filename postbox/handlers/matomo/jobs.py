"""Page views and events, each stamped with its own time when it is queued."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec

from postbox import Context, Fail, Job, Postbox
from postbox.config import Settings
from postbox.handlers.matomo.client import Matomo
from postbox.handlers.unconfigured import say_once
from postbox.outbound.deps import Deps
from postbox.outbound.errors import Permanent

NotBlank = Annotated[str, msgspec.Meta(pattern=r"\S")]


class MatomoHit(Job, kw_only=True, abstract=True):
    happened_at: Annotated[datetime, msgspec.Meta(tz=True)] = msgspec.field(
        default_factory=lambda: datetime.now(UTC)
    )

    queue = "matomo"
    tries = 5
    timeout = 15

    @classmethod
    def missing(cls, deps: Deps) -> str | None:
        return None if deps.settings.matomo.url else "Matomo is not set up: set matomo.url"

    async def send(self, ctx: Context, **hit: str | float | None) -> None:
        try:
            await ctx.deps.client(Matomo).track(
                {"cdt": int(self.happened_at.timestamp()), "rand": ctx.id, **hit}
            )
        except Permanent as error:
            raise Fail(str(error)) from None


class TrackMatomoPageView(MatomoHit):
    """Tell Matomo that a dashboard page was viewed."""

    url: str
    visitor: str | None = None
    user_agent: str | None = None
    language: str | None = None

    async def handle(self, ctx: Context) -> None:
        await self.send(ctx, url=self.url, cid=self.visitor, ua=self.user_agent, lang=self.language)


class TrackMatomoEvent(MatomoHit):
    """Tell Matomo about an import, an approval or a search."""

    category: NotBlank
    action: NotBlank
    label: str | None = None
    value: float | None = None

    async def handle(self, ctx: Context) -> None:
        await self.send(
            ctx, ca=1, e_c=self.category, e_a=self.action, e_n=self.label, e_v=self.value
        )


async def track_event(
    box: Postbox,
    settings: Settings,
    category: str,
    action: str,
    name: str | None = None,
    value: float | None = None,
) -> None:
    await track(
        box, settings, TrackMatomoEvent(category=category, action=action, label=name, value=value)
    )


async def track(box: Postbox, settings: Settings, hit: MatomoHit) -> None:
    if settings.matomo.url:
        await box.dispatch(hit)
    else:
        say_once("Matomo", "matomo.url")
