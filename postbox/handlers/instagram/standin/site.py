"""Plays Instagram for the browser extension, as other clients' reports describe it.

Only a navigation gets a profile's data. Signed out, the page embeds it, without the number of
posts and without their times and counts. Signed in, the page asks for it after it has loaded. A
missing profile answers 200, and the older JSON endpoint answers 429.
"""

import json
from datetime import datetime
from typing import Any, Literal

import anyio
from aiohttp import web
from msgspec import Struct

Document = dict[str, Any]
Layout = Literal["signed_in", "signed_out", "legacy", "unknown"]
Trouble = Literal[
    "login_wall",
    "login_view",
    "suspended",
    "risky_contact",
    "auth_platform",
    "challenge",
    "script_redirect",
    "expired_session",
    "checkpoint",
    "throttled",
    "throttled_replies",
    "bad_request",
    "outage",
    "dropped",
    "restricted",
]

# The signed-in user, who is on every page and must never reach Postbox.
VIEWER = {
    "pk": "1",
    "username": "signed.in.user",
    "follower_count": 7,
    "email": "viewer@example.org",
}
SESSION_COOKIE = "sessionid"
REDIRECTS: dict[Trouble, str] = {
    "login_wall": "/accounts/login/?next=%2F",
    "suspended": "/accounts/suspended/",
    "risky_contact": "/accounts/update_risky_contactpoint/",
    "auth_platform": "/auth_platform/?apc=made-up",
    "challenge": f"/challenge/{VIEWER['username']}/made-up/",
}
# A signed-in page uses both of a browser's ways to ask, and its posts come last.
ASKING_SCRIPT = """
const handle = location.pathname.split("/")[1];
const request = new XMLHttpRequest();
request.open("POST", "/graphql/query");
request.onload = async () => {
  await fetch("/ajax/logging", { method: "POST" });
  const body = new URLSearchParams({ query: "posts", handle });
  await (await fetch("/graphql/query", { method: "POST", body })).text();
};
request.send(new URLSearchParams({ query: "profile", handle }));
"""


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
        self.layout: Layout = "signed_in"
        self.trouble: Trouble | None = None
        self.stall: anyio.Event | None = None  # profile pages wait for it
        self.visits: list[str] = []
        self.app = web.Application()
        self.app.router.add_get("/accounts/{check}/", self._check_page)
        self.app.router.add_get("/auth_platform/", self._check_page)
        self.app.router.add_get("/challenge/{user}/{code}/", self._check_page)
        self.app.router.add_get("/api/v1/users/web_profile_info/", self._blocked_endpoint)
        self.app.router.add_get("/api/v1/users/{id}/info/", self._account_by_id)
        self.app.router.add_post("/ajax/logging", self._blocked_endpoint)
        self.app.router.add_post("/graphql/query", self._query)
        self.app.router.add_get("/{handle}/", self._profile_page)

    def add(self, account: Account) -> Account:
        self.accounts[account.username] = account
        return account

    async def _check_page(self, request: web.Request) -> web.Response:
        return _page([])

    async def _blocked_endpoint(self, request: web.Request) -> web.Response:
        return web.Response(status=429)

    async def _profile_page(self, request: web.Request) -> web.Response:
        handle = request.match_info["handle"]
        self.visits.append(handle)
        if self.stall:
            await self.stall.wait()
        if (refusal := self._refusal(request)) is not None:
            return refusal
        if request.headers.get("Sec-Fetch-Mode") != "navigate":
            return _page([])
        account = self.accounts.get(handle)
        if account is None:
            return _page([_error_view()])
        if self.layout == "signed_out":
            return _page(_signed_out_blocks(account))
        return _page([{"viewer": VIEWER}, *_distractions(account)], ASKING_SCRIPT)

    def _refusal(self, request: web.Request) -> web.Response | None:
        if self.trouble in REDIRECTS:
            raise web.HTTPFound(REDIRECTS[self.trouble])
        match self.trouble:
            case "login_view":
                return _page([_view("PolarisLoginRoot", {})])
            case "script_redirect":
                return _page([], 'history.replaceState(null, "", "/accounts/login/");')
            case "restricted":
                return _page([_error_view(restricted_age=18)])
            case "throttled":
                return web.Response(status=429)
            case "bad_request":
                return web.Response(status=400)
            case "outage":
                return web.Response(status=503, text="Sorry", content_type="text/html")
            case "dropped" if request.transport:
                request.transport.close()
                return web.Response()
        return None

    async def _query(self, request: web.Request) -> web.Response:
        match self.trouble:
            case "expired_session":
                return web.json_response({"require_login": True, "status": "fail"}, status=401)
            case "checkpoint":
                refusal = {"message": "checkpoint_required", "status": "fail"}
                return web.json_response(refusal, status=400)
            case "throttled_replies":
                return web.Response(status=429)
        form = await request.post()
        account = self.accounts[str(form["handle"])]
        if self.layout == "legacy":
            return web.json_response({"data": {"user": _legacy_user(account)}})
        if self.layout == "unknown":
            return web.json_response({"data": {"user": _author(account) | {"audience": "1.2K"}}})
        if form["query"] == "profile":
            user = _user(account) | {"id": account.id, "media_count": len(account.posts)}
            return web.json_response({"data": {"user": user}})
        # A streamed reply has a guard, and then a document on each line.
        lines = [json.dumps(_timeline(account)), json.dumps({"extensions": {"is_final": True}})]
        return web.Response(text="for (;;);" + "\r\n".join(lines), content_type="text/javascript")

    async def _account_by_id(self, request: web.Request) -> web.Response:
        if self.layout == "signed_out" or SESSION_COOKIE not in request.cookies:
            return web.json_response({"require_login": True, "status": "fail"}, status=401)
        for account in self.accounts.values():
            if account.id == request.match_info["id"]:
                return web.json_response({"status": "ok", "user": _author(account)})
        raise web.HTTPNotFound


def _page(documents: list[Document], script: str = "") -> web.Response:
    html = "<!doctype html><title>Stand-in</title>"
    for document in documents:
        block = {"require": [["Preloader", "next", [], [{"__bbox": {"result": document}}]]]}
        text = json.dumps(block).replace("<", "\\u003c")
        html += f'<script type="application/json" data-sjs>{text}</script>'
    html += f'<script nonce="standin">{script}</script>'
    response = web.Response(text=html, content_type="text/html")
    response.headers["Content-Security-Policy"] = "script-src 'nonce-standin'"
    response.set_cookie(SESSION_COOKIE, "made-up-session")
    return response


def _view(name: str, props: Document) -> Document:
    return {"rootView": {"resource": {"__dr": f"{name}.react"}, "props": props}}


def _error_view(**details: object) -> Document:
    props = {"page_type": "PROFILE", "page_logging": {"name": "httpErrorPage"}}
    return _view("PolarisErrorRoot", props | details)


def _distractions(account: Account) -> list[Document]:
    """What looks like the account or its posts on a signed-in page, and is not."""
    feed = {"pk": "41", "code": "Feed", "user": VIEWER, "caption": {"text": "For my friends"}}
    story = {"pk": "42", "code": "Story", "user": _author(account), "product_type": "story"}
    reel = {"id": account.id, "media_count": 1, "items": [story]}
    return [{"feed": [feed]}, {"tray": [reel]}]


def _author(account: Account) -> Document:
    return {"pk": account.id, "username": account.username}


def _about(account: Account) -> Document:
    return {
        "username": account.username,
        "full_name": account.full_name,
        "biography": account.biography,
        "is_private": account.private,
        "bio_links": [{"title": "", "url": url} for url in account.links],
    }


def _user(account: Account) -> Document:
    return {
        "pk": account.id,
        **_about(account),
        "follower_count": account.followers,
        "following_count": account.following,
    }


def _bare_post(post: Post) -> Document:
    return {"pk": post.id, "code": f"Fake{post.id}", "caption": {"text": post.caption}}


def _edges(nodes: list[Document]) -> Document:
    return {"edges": [{"node": node} for node in nodes]}


def _signed_out_blocks(account: Account) -> list[Document]:
    ids = {"pk": account.id, "id": f"178414{account.id:0>11}"}
    nodes = [
        _bare_post(post) | {"user": {"username": account.username}}
        for post in account.posts
        if not account.private
    ]
    parts = [
        ids | _user(account) | {"all_media_count": None},
        ids | {"polaris_ordered_timeline_connection": _edges(nodes)},
    ]
    return [{"data": {"xig_user_by_username": part}} for part in parts]


def _timeline(account: Account) -> Document:
    """The signed-in user follows every account, and so sees the posts of private ones."""
    nodes = [
        {
            **_bare_post(post),
            "id": f"{post.id}_{account.id}",
            "user": _author(account),
            "taken_at": int(post.taken_at.timestamp()),
            "like_count": 3 if post.likes is None else post.likes,
            "like_and_view_counts_disabled": post.likes is None,
            "comment_count": post.comments,
            "carousel_media": [{"pk": f"{post.id}1", "code": "Slide", "user": _author(account)}],
        }
        for post in account.posts
    ]
    return {"data": {"xdt_api__v1__feed__user_timeline_graphql_connection": _edges(nodes)}}


def _legacy_user(account: Account) -> Document:
    nodes = [
        {
            "id": post.id,
            "shortcode": f"Fake{post.id}",
            "taken_at_timestamp": int(post.taken_at.timestamp()),
            "edge_media_to_caption": _edges([{"text": post.caption}]),
            "edge_liked_by": {"count": -1 if post.likes is None else post.likes},
            "edge_media_to_comment": {"count": post.comments},
        }
        for post in account.posts
    ]
    return {
        "id": account.id,
        **_about(account),
        "edge_followed_by": {"count": account.followers},
        "edge_follow": {"count": account.following},
        "edge_owner_to_timeline_media": {"count": len(nodes), **_edges(nodes)},
    }
