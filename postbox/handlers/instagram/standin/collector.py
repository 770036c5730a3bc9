"""A collector without a browser. It sends what the extension reads from the Instagram stand-in."""

from collections.abc import Mapping
from typing import Any

import aiohttp

from postbox.handlers.instagram.standin.site import Account, Post


class ScriptedCollector:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        postbox_url: str,
        token: str,
        accounts: Mapping[str, Account],
        *,
        signed_in: bool = True,
    ) -> None:
        self._session = session
        self._url = f"{postbox_url.rstrip('/')}/api/collector/jobs"
        self._headers = {"Authorization": f"Bearer {token}"}
        self._accounts = accounts
        self._signed_in = signed_in

    async def run(self) -> None:
        """Serves jobs until cancelled."""
        while True:
            for job in await self.lease(wait=20):
                await self.answer(job)

    async def lease(self, *, limit: int = 1, wait: float = 0) -> list[dict[str, Any]]:
        async with self.post("lease", {"limit": limit, "wait": wait}) as response:
            response.raise_for_status()
            return list((await response.json())["jobs"])

    async def answer(self, job: Mapping[str, Any]) -> int:
        """Completes the job, or fails it as not found, and returns the reply's status."""
        held = {"lease": job["lease"]}
        if account := self._accounts.get(job["payload"]["handle"]):
            result = to_result(account, signed_in=self._signed_in)
            request = self.post(f"{job['id']}/complete", held | {"result": result})
        else:
            request = self.post(f"{job['id']}/fail", held | {"error_code": "not_found"})
        async with request as response:
            await response.read()
            return response.status

    def post(self, path: str, body: object) -> "aiohttp.client._RequestContextManager":
        return self._session.post(f"{self._url}/{path}", json=body, headers=self._headers)


def to_result(account: Account, *, signed_in: bool) -> dict[str, Any]:
    """Signed out, a page shows neither the number of posts nor their times and counts."""
    posts = [_to_post(post, signed_in) for post in account.posts]
    return {
        "id": account.id,
        "username": account.username,
        "full_name": account.full_name,
        "biography": account.biography,
        "follower_count": account.followers,
        "following_count": account.following,
        "media_count": len(posts) if signed_in else None,
        "is_private": account.private,
        "links": account.links,
        "posts": [] if account.private else posts,
    }


def _to_post(post: Post, signed_in: bool) -> dict[str, Any]:
    return {
        "id": post.id,
        "code": f"Fake{post.id}",
        "taken_at": post.taken_at.isoformat() if signed_in else None,
        "caption": post.caption,
        "like_count": post.likes if signed_in else None,
        "comment_count": post.comments if signed_in else None,
    }
