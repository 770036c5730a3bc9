import asyncio
import gzip
import zlib
from types import SimpleNamespace

import aiohttp
import msgspec
import pytest

from postbox.access.audit import list_audit
from postbox.access.tokens import create_token
from postbox.config import build_settings
from postbox.config.http import HttpSettings
from postbox.http import uploads
from postbox.http.app import create_app, listen, serving
from postbox.http.openapi import describe
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Routes
from postbox.outbound.deps import Deps

routes = Routes()
LIMIT = 2**18


class Note(msgspec.Struct):
    text: str


class NumberQuery(PageQuery):
    below: int = 10


@routes.post("/notes/{id}", scope="admin", status=201, max_body=LIMIT)
async def store_note(call: Call, id: Id, body: Note) -> int:
    return await call.db.fetchval("select length($1::text)", body.text)


@routes.post("/upload", scope="admin", max_body=LIMIT)
async def upload(call: Call) -> int:
    return len((await call.form())["file"].file.read())


@routes.get("/numbers", scope="read")
async def list_numbers(call: Call, query: NumberQuery) -> Page[int]:
    return page(range((query.after(int) or 0) + 1, query.below)[: query.limit + 1], query, key=int)


@routes.get("/broken", scope=None)
async def broken(call: Call) -> None:
    raise RuntimeError("an inner detail")


@pytest.fixture
def schemas():
    return "postbox", "access"


@pytest.fixture
def body_timeout():
    return 60


@pytest.fixture
async def client(db, body_timeout):
    settings = build_settings(
        {"http": {"body_timeout": body_timeout, "public_url": "http://127.0.0.1/under/here"}}
    )
    listener = listen(HttpSettings(port=0))
    url = settings.http.local_url(listener.getsockname()[1])
    headers = {"Authorization": f"Bearer {(await create_token(db, 'admin', 'ops'))[1]}"}
    app = create_app(SimpleNamespace(db=db), Deps(settings), [routes])
    async with serving(app, listener), aiohttp.ClientSession(url, headers=headers) as session:
        yield session


async def refusal(request):
    response = await request
    assert response.content_type == "application/problem+json"
    return response.status, (await response.json())["detail"]


def note_of_size(size):
    return b'{"text":"%s"}' % (b"a" * (size - 11))


async def in_chunks(body):
    for start in range(0, len(body), 2**16):
        yield body[start : start + 2**16]
        await asyncio.sleep(0)


async def test_cursors_walk_a_list_with_and_without_the_prefix(client):
    first = await (await client.get("/numbers?limit=5&below=11")).json()
    second = await (
        await client.get(f"/under/here/numbers?limit=5&below=11&cursor={first['next']}")
    ).json()
    assert (first["items"], second) == ([1, 2, 3, 4, 5], {"items": [6, 7, 8, 9, 10], "next": None})


async def test_a_bad_parameter_gets_a_400_that_names_it(client):
    huge = "OTk5OTk5OTk5OTk5OTk5OTk5OTk5OQ"
    for query in (
        "limit=0",
        "limit=x",
        "below=1&below=2",
        "belwo=1",
        "below=%00",
        "cursor=!",
        "cursor=é",
        f"cursor={huge}",
    ):
        status, detail = await refusal(client.get(f"/numbers?{query}"))
        assert status == 400 and query.split("=")[0] in detail


async def test_other_mistakes_are_problems_too(client, caplog):
    for request, status, words in [
        (client.get("/nowhere"), 404, "no such path"),
        (client.delete("/numbers"), 405, "GET"),
        (client.post(f"/notes/{2**63}"), 404, "id"),
        (client.post("/notes/1", data=b"{"), 400, "JSON"),
        (client.post("/notes/1", data=b'{"text": "\xff"}'), 400, "JSON"),
        (client.post("/notes/1", json={"text": 1}), 422, "text"),
        (client.post("/notes/1", json={"text": "\0"}), 422, "cannot be stored"),
        (client.post("/notes/1", data=b'{"x":' + b"[" * 200_000), 422, "nested"),
        (client.post("/notes/1", data=b"x", headers={"Content-Encoding": "br"}), 415, "gzip"),
        (client.post("/notes/1", data=b"x", headers={"Content-Encoding": "gzip"}), 400, "gzip"),
        (
            client.post("/upload", data=b"x", headers={"Content-Type": "multipart/form-data"}),
            400,
            "form",
        ),
        (client.get("/broken"), 500, "The log has the cause"),
    ]:
        found = await refusal(request)
        assert found[0] == status and words in found[1], found
    assert "an inner detail" in caplog.text


@pytest.mark.parametrize(
    ("encode", "encoding"),
    [
        (bytes, "identity"),
        (in_chunks, "identity"),
        (gzip.compress, "gzip"),
        (zlib.compress, "deflate"),
    ],
)
async def test_a_body_may_reach_its_limit_but_not_pass_it(client, encode, encoding):
    def post(size):
        return client.post(
            "/notes/1", data=encode(note_of_size(size)), headers={"Content-Encoding": encoding}
        )

    assert await (await post(LIMIT)).json() == LIMIT - 11
    for size in (LIMIT + 1, LIMIT * 3):
        assert await refusal(post(size)) == (413, "The body is over the limit of 256 KiB.")


async def test_an_upload_of_unknown_length_is_limited(client):
    def post(size):
        form = aiohttp.FormData()
        form.add_field("file", in_chunks(b"a" * size), filename="list.csv")
        return client.post("/upload", data=form)

    assert await (await post(LIMIT - 1000)).json() == LIMIT - 1000
    assert (await refusal(post(LIMIT * 2)))[0] == 413


@pytest.mark.parametrize("body_timeout", [0.1])
async def test_a_body_that_drips_in_is_refused(client):
    async def drip():
        while True:
            yield b" "
            await asyncio.sleep(0.02)

    status, detail = await refusal(client.post("/notes/1", data=drip()))
    assert status == 408 and "too slowly" in detail


async def test_stalled_bodies_give_way_when_together_they_hold_too_much(client, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD", 2 * LIMIT)
    body = note_of_size(LIMIT)
    resume = asyncio.Event()

    async def stall():
        yield body[:-1]
        await resume.wait()
        yield body[-1:]

    async def status_of(data):
        return (await client.post("/notes/1", data=data)).status

    statuses = asyncio.as_completed([status_of(stall()) for _ in range(6)])
    assert [await next(statuses) for _ in range(4)] == [503] * 4
    assert await status_of(in_chunks(body)) == 201
    resume.set()
    assert {await status for status in statuses} <= {201, 503}


async def test_changes_are_audited_and_refusals_are_not(client, db):
    await client.post("/under/here/notes/7", json={"text": "kept out of the trail"})
    await client.post("/notes/8")
    await client.get("/numbers")
    entries = await list_audit(db, before=None, limit=10)
    assert [(entry.actor, entry.action, entry.detail) for entry in entries] == [
        ("ops", "POST /notes/7", {})
    ]


def test_the_api_description_follows_from_the_types():
    paths = describe(routes.table)["paths"]
    post = paths["/notes/{id}"]["post"]
    assert post["requestBody"]["content"]["application/json"]["schema"] == {
        "$ref": "#/components/schemas/Note"
    }
    assert {"201", "401", "403", "413", "422"} <= post["responses"].keys()
    assert [parameter["name"] for parameter in paths["/numbers"]["get"]["parameters"]] == [
        "below",
        "limit",
        "cursor",
    ]
    assert paths["/broken"]["get"]["security"] == []
