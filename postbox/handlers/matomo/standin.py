"""Plays Matomo's tracking endpoint, with its rules for tokens, times and events."""

import re
import time
from collections.abc import Mapping

from aiohttp import web

NEEDS_TOKEN = frozenset({"cip", "country", "region", "city", "lat", "long"})
DAY = 86_400


class MatomoStandIn:
    """Accepted hits gather in `hits`. Statuses put in `failures` answer the next requests."""

    def __init__(self, *, site_id: int = 1, token: str = "matomo-token") -> None:
        self.site_id = site_id
        self.token = token
        self.hits: list[dict[str, str]] = []
        self.failures: list[int] = []
        self.app = web.Application()
        self.app.router.add_route("*", "/matomo.php", self._track)

    async def _track(self, request: web.Request) -> web.Response:
        hit = {
            **request.query,
            **{name: str(value) for name, value in (await request.post()).items()},
        }
        status = self.failures.pop(0) if self.failures else 200 if self._is_valid(hit) else 400
        if status == 200 and not _is_excluded(hit):
            self.hits.append(hit)
        if hit.get("send_image") == "0":
            return web.Response(status=204)
        return web.Response(status=status, body=b"GIF89a", content_type="image/gif")

    def _is_valid(self, hit: Mapping[str, str]) -> bool:
        is_old = time.time() - float(hit.get("cdt", "inf")) >= DAY
        if (is_old or NEEDS_TOKEN & hit.keys()) and hit.get("token_auth") != self.token:
            return False
        if ("e_c" in hit or "e_a" in hit) and not (
            hit.get("e_c", "").strip() and hit.get("e_a", "").strip()
        ):
            return False
        return hit.get("idsite") == str(self.site_id) and len(hit.get("cid", "0" * 16)) == 16


def _is_excluded(hit: Mapping[str, str]) -> bool:
    """Matomo drops these hits, and answers as if it had kept them."""
    return (
        hit.get("rec") != "1"
        or re.search("bot|spider", hit.get("ua", ""), re.IGNORECASE) is not None
    )
