"""Plays Instagram for the browser extension: profile pages, the older JSON endpoint, and their refusals."""

import json
from datetime import datetime
from typing import Any, Literal

import anyio
from aiohttp import web
from msgspec import Struct

Trouble = Literal["login_wall", "throttled", "logged_out", "checkpoint", "fault"]

# The signed-in user, who is on every page and must never reach Postbox.
VIEWER = {
    "pk": "1",
    "username": "signed.in.user",
    "follower_count": 7,
    "email": "viewer@example.org",
}
SESSION_COOKIE = "sessionid"


class Post(Struct, kw_only=True):
    id: str
    taken_at: datetime
    caption: str = ""
    likes: int | None = 0  # None: hidden
    comments: int = 0


class Account(Struct, kw_only=True):
    id: str
    username: str
    full_name: str = ""
    biography: str = ""
    followers: int = 0
    following: int = 0
    private: bool = False
    links: list[str] = []
    posts: list[Post] = []


class Instagram:
    def __init__(self) -> None:
        self.accounts: dict[str, Account] = {}
        self.embeds_data = (
            True  # False: pages are empty shells, and only the older endpoint has data
        )
        self.trouble: Trouble | None = None
        self.stall: anyio.Event | None = None  # profile pages wait for it
        self.visits: list[str] = []
        self.app = web.Application()
        self.app.router.add_get("/accounts/login/", self._login_page)
        self.app.router.add_get("/api/v1/users/web_profile_info/", self._legacy_profile)
        self.app.router.add_get("/api/v1/users/{id}/info/", self._account_by_id)
        self.app.router.add_get("/{handle}/", self._profile_page)

    def add(self, account: Account) -> Account:
        self.accounts[account.username] = account
        return account

    async def _login_page(self, request: web.Request) -> web.Response:
        return _page([])

    async def _profile_page(self, request: web.Request) -> web.Response:
        handle = request.match_info["handle"]
        self.visits.append(handle)
        if self.stall:
            await self.stall.wait()
        if self.trouble:
            return _refusal(self.trouble)
        if not self.embeds_data:
            return _page([{"viewer": VIEWER}])
        if handle not in self.accounts:
            raise web.HTTPNotFound
        return _page([{"viewer": VIEWER}, *_current_shape(self.accounts[handle])])

    async def _legacy_profile(self, request: web.Request) -> web.Response:
        if self.embeds_data:
            return _refusal("throttled")
        if "X-IG-App-ID" not in request.headers:
            raise web.HTTPBadRequest
        account = self.accounts.get(request.query["username"])
        return web.json_response(
            {"status": "ok", "data": {"user": account and _legacy_shape(account)}}
        )

    async def _account_by_id(self, request: web.Request) -> web.Response:
        for account in self.accounts.values():
            if account.id == request.match_info["id"]:
                return web.json_response(
                    {"status": "ok", "user": {"pk": account.id, "username": account.username}}
                )
        raise web.HTTPNotFound


def _page(documents: list[dict[str, Any]]) -> web.Response:
    encoded = (
        json.dumps({"require": [{"result": document}]}).replace("<", "\\u003c")
        for document in documents
    )
    scripts = "".join(
        f'<script type="application/json" data-sjs>{text}</script>' for text in encoded
    )
    response = web.Response(
        text=f"<!doctype html><title>Stand-in</title>{scripts}", content_type="text/html"
    )
    response.set_cookie(SESSION_COOKIE, "made-up-session")
    return response


def _refusal(trouble: Trouble) -> web.Response:
    match trouble:
        case "login_wall":
            raise web.HTTPFound("/accounts/login/")
        case "throttled":
            return web.Response(
                status=429, text="<!doctype html>Please wait", content_type="text/html"
            )
        case "logged_out":
            return web.json_response({"require_login": True, "status": "fail"}, status=401)
        case "checkpoint":
            return web.json_response(
                {"message": "checkpoint_required", "status": "fail"}, status=400
            )
        case "fault":
            return web.json_response(
                {"message": "ig_business_category_subvertical", "status": "fail"}, status=400
            )


def _identity(account: Account) -> dict[str, Any]:
    return {
        "username": account.username,
        "full_name": account.full_name,
        "biography": account.biography,
        "is_private": account.private,
        "external_url": None,
        "bio_links": [{"title": "", "url": url} for url in account.links],
        "followed_by_viewer": True,
    }


def _current_shape(account: Account) -> list[dict[str, Any]]:
    counts = {"follower_count": account.followers, "following_count": account.following}
    user = {"pk": account.id, **_identity(account), **counts, "media_count": len(account.posts)}
    nodes = [
        {
            "pk": post.id,
            "id": f"{post.id}_{account.id}",
            "code": f"Fake{post.id}",
            "user": {"pk": account.id, "username": account.username},
            "taken_at": int(post.taken_at.timestamp()),
            "caption": {"text": post.caption},
            "like_count": 3 if post.likes is None else post.likes,
            "like_and_view_counts_disabled": post.likes is None,
            "comment_count": post.comments,
        }
        for post in account.posts
    ]
    timeline = {
        "xdt_api__v1__feed__user_timeline_graphql_connection": {
            "edges": [{"node": node} for node in nodes]
        }
    }
    return [{"data": timeline}, {"data": {"user": user}}]


def _legacy_shape(account: Account) -> dict[str, Any]:
    nodes = [
        {
            "id": post.id,
            "shortcode": f"Fake{post.id}",
            "taken_at_timestamp": int(post.taken_at.timestamp()),
            "edge_media_to_caption": {"edges": [{"node": {"text": post.caption}}]},
            "edge_liked_by": {"count": -1 if post.likes is None else post.likes},
            "edge_media_to_comment": {"count": post.comments},
        }
        for post in account.posts
    ]
    return {
        "id": account.id,
        **_identity(account),
        "edge_followed_by": {"count": account.followers},
        "edge_follow": {"count": account.following},
        "edge_owner_to_timeline_media": {
            "count": len(nodes),
            "edges": [{"node": node} for node in nodes],
        },
    }
