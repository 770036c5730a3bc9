"""Matomo's tracking API.

Each request has one hit. A bulk request can report success and track nothing.
"""

from typing import TYPE_CHECKING

from postbox.config import Settings
from postbox.outbound.errors import Permanent, Retryable
from postbox.outbound.transport import exchange

if TYPE_CHECKING:
    from aiohttp import ClientSession

REQUEST_TIMEOUT = 12


class Matomo:
    def __init__(self, session: "ClientSession", settings: Settings) -> None:
        self._session = session
        self._settings = settings.matomo

    async def track(self, hit: dict[str, str | float | None]) -> None:
        # No send_image=0: with it, Matomo answers 204 to a hit that it refused.
        fields = {
            "idsite": self._settings.site_id,
            "rec": 1,
            "apiv": 1,
            "token_auth": self._settings.token,
            **hit,
        }
        form = {name: str(value) for name, value in fields.items() if value not in (None, "")}
        url = f"{self._settings.url.rstrip('/')}/matomo.php"
        # Following a redirect would drop the form, and the empty GET would look like a success.
        reply = await exchange(
            self._session,
            "Matomo",
            "POST",
            url,
            seconds=REQUEST_TIMEOUT,
            data=form,
            allow_redirects=False,
        )
        if reply.status in (408, 429) or reply.status >= 500:
            raise Retryable(f"Matomo answered {reply.status}")
        if reply.status >= 300:
            raise Permanent(
                f"Matomo refused the hit ({reply.status}): check matomo.url and matomo.site_id;"
                " a hit that is over a day old also needs matomo.token"
            )
