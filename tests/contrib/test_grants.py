import uuid
from contextlib import nullcontext

import asyncpg
import pytest

from postbox import Job, Postbox, batch, carry, chain
from tests.conftest import administer
from tests.guides.pages import DOCS, blocks


class Plain(Job):
    n: int = 0

    async def handle(self, ctx): ...


class Unique(Plain):
    unique = "until_started"
    unique_for = 60


class Secret(Plain):
    secret = ("n",)


class InSequence(Plain):
    sequence_by = ("n",)


class Debounced(Plain):
    debounce = 1


@pytest.fixture
def role(postgres):
    name = f"web_{uuid.uuid4().hex}"
    administer(postgres, f"create role {name} login")
    return name


async def test_the_documented_grants_let_a_role_dispatch_and_no_more(
    role, open_box, database_url, request
):
    if request.config.option.pooled:
        pytest.skip("the pooler knows one role")
    classes = (Plain, Unique, Secret, InSequence, Debounced)
    owner = await open_box(*classes)
    (grants,) = blocks(DOCS / "fastapi.md", "postgresql")
    await owner.db.execute(grants.replace(" to web;", f" to {role};"))

    async with Postbox.connect(database_url.replace("postbox@", f"{role}@")) as web:
        assert await web.db.fetchval("select current_user") == role
        for priority in (0, 1):
            for cls in classes:
                await web.dispatch(cls(), priority=priority)
        request.addfinalizer(carry("tenant", lambda _: "ada", lambda *_: nullcontext()))
        await web.dispatch(chain(batch(then=Plain()), batch(Plain(), InSequence()), Plain()))
        await web.db.execute("select postbox.dispatch('Plain')")
        for refused in ("select from postbox.history", "delete from postbox.live"):
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await web.db.execute(refused)

    await owner.travel(2)
    await owner.drain()
    states = await owner.db.fetch("select state, count(*) from postbox.jobs group by 1")
    assert dict(states) == {"succeeded": 13}
