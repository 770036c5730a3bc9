import re

import pytest

from postbox.access.tokens import list_tokens, revoke_token
from postbox.config import build_settings
from postbox.http.tables import find_routes

SCOPES = {"admin", "read", "dispatch", "collector"}
OPEN = re.compile(
    r"/healthz|/readyz|/openapi\.json|/login"
    r"|/websub/\{token}|/unsubscribe/\{token}|/og/\{\w+}\.png|/assets/\{\w+}"
)
ROUTES = [route for routes in find_routes(build_settings({}).installed) for route in routes.table]


def may_call(route):
    """What the scopes promise, written apart from the route table to catch a wrong entry."""
    path = route.plain_path
    if path.startswith("/api/collector/"):
        return {"admin", "collector"}
    if route.method == "GET" or path == "/logout":
        follows_work = re.match(r"/api/(jobs|imports|flows|session)\b", path)
        return {"admin", "read", "dispatch"} if follows_work else {"admin", "read"}
    queues_work = route.method == "POST" and re.fullmatch(
        r"/api/(jobs|jobs/{id}/messages|imports|profiles/{id}/(refresh|sync|related))", path
    )
    return {"admin", "dispatch"} if queues_work else {"admin"}


async def test_every_route_outside_the_open_set_refuses_a_missing_token_and_every_wrong_scope(
    start_service,
):
    service = await start_service()
    clients = {scope: await service.client_with(scope) for scope in (None, *SCOPES)}
    closed = [route for route in ROUTES if not OPEN.fullmatch(route.plain_path)]
    assert len(closed) > 20
    for route in closed:
        path = re.sub(r"{\w+}", "1", route.plain_path)
        expected = {None: 401} | dict.fromkeys(
            (SCOPES - may_call(route)) | (SCOPES - set(route.scopes)), 403
        )
        for scope, status in expected.items():
            async with clients[scope].request(
                route.method, path, allow_redirects=False
            ) as response:
                assert response.status == status, f"{route.method} {route.path} with scope {scope}"


async def test_nothing_is_served_past_the_route_table(start_service):
    from postbox.http.app import create_app

    service = await start_service()
    served = {
        route.resource.canonical for route in create_app(service.box, service.deps).router.routes()
    }
    assert served == {route.plain_path for route in ROUTES}


async def test_tokens_are_stored_only_as_digests(start_service):
    service = await start_service()
    secret = await service.token("read")
    stored = await service.db.fetchval("select string_agg(t::text, '') from access.tokens t")
    assert secret[4:] not in stored and secret.encode().hex() not in stored


@pytest.fixture
async def browser(start_service):
    """Gives a function that signs a new browser in with a token of some scope."""
    service = await start_service()

    async def sign_in(scope="admin", **form):
        client = await service.client_with(None)
        form = {"token": await service.token(scope), **form}
        return client, await client.post("/login", data=form, allow_redirects=False)

    sign_in.service = service
    return sign_in


async def test_revoking_a_token_ends_it_and_its_sign_ins_at_once(browser):
    service = browser.service
    client, _ = await browser()
    assert [(await each.get("/api/session")).status for each in (client, service.client)] == [
        200,
        200,
    ]
    for token in await list_tokens(service.db):
        await revoke_token(service.db, token.id)
    assert [(await each.get("/api/session")).status for each in (client, service.client)] == [
        401,
        401,
    ]


async def test_any_host_serves_a_sign_in_until_it_expires(browser, start_service):
    client, response = await browser()
    assert response.cookies["postbox_sign_in"]["httponly"]
    other_host = await start_service()
    assert (await client.get(f"{other_host.url}/api/session")).status == 200
    await other_host.travel(169 * 3600)
    assert (await client.get("/api/session")).status == 401


async def test_a_browser_changes_nothing_without_its_csrf_token(browser):
    client, _ = await browser()
    other, _ = await browser()
    own, foreign = [
        (await (await each.get("/api/session")).json())["csrf_token"] for each in (client, other)
    ]
    for attempt in ({}, {"headers": {"X-CSRF-Token": foreign}}, {"data": {"csrf": "é"}}):
        assert (await client.post("/logout", allow_redirects=False, **attempt)).status == 403
    assert (await client.post("/logout", data={"csrf": own}, allow_redirects=False)).status == 303
    assert await browser.service.db.fetchval("select count(*) from access.sign_ins") == 1


async def test_signing_in_needs_a_token_that_may_look(browser):
    for options, status in (
        ({"token": "pbx_wrong"}, 401),
        ({"scope": "collector"}, 403),
        ({"scope": "read"}, 303),
    ):
        _, response = await browser(**options)
        assert (response.status, bool(response.cookies)) == (status, status == 303)


async def test_signing_in_never_leads_to_another_site(browser):
    for target in ("//example.com", "/\\example.com", "https://example.com", "/\t/example.com"):
        assert (await browser(next=target))[1].headers["Location"] == "/"
    assert (await browser(next="/jobs?state=failed"))[1].headers["Location"] == "/jobs?state=failed"


async def test_another_site_cannot_sign_a_browser_in(start_service):
    service = await start_service()
    form = {"token": await service.token("read")}
    headers = {"Sec-Fetch-Site": "cross-site"}
    assert (await service.client.post("/login", data=form, headers=headers)).status == 403


@pytest.mark.parametrize(
    ("proxies", "address", "location", "secure"),
    [([], "127.0.0.1", "/", False), (["127.0.0.0/8"], "192.0.2.7", "/inner/", True)],
)
async def test_forwarded_headers_count_only_from_named_proxies(
    start_service, proxies, address, location, secure
):
    service = await start_service(http={"trusted_proxies": proxies})
    headers = {
        "X-Forwarded-For": "192.0.2.1, 192.0.2.7",
        "X-Forwarded-Proto": "https",
        "X-Forwarded-Prefix": "/inner",
    }
    form = {"token": await service.token("read")}
    response = await service.client.post(
        "/login", data=form, headers=headers, allow_redirects=False
    )
    assert (response.headers["Location"], bool(response.cookies["postbox_sign_in"]["secure"])) == (
        location,
        secure,
    )
    (entry,) = (await (await service.client.get("/api/audit")).json())["items"]
    assert (entry["actor"], entry["action"], entry["address"]) == ("read", "POST /login", address)
