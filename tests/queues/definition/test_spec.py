"""Abstract jobs, and stored arguments that another release wrote."""

import json

import pytest

from postbox import DispatchError, Job
from tests.queues.support import row


class Base(Job, abstract=True):
    tries = 7

    async def handle(self, ctx):
        return type(self).__name__


class Concrete(Base):
    pass


class Invite(Job):
    address: str

    @classmethod
    def upgrade_args(cls, args):
        return {"address": args["email"]} if "email" in args else args

    async def handle(self, ctx):
        return self.address


class NewerInvite(Job):
    address: str
    language: str = "en"
    job_name = "Invite"

    async def handle(self, ctx):
        return self.language


async def stored(box, **args):
    return await box.db.fetchval("select postbox.dispatch('Invite', $1)", json.dumps(args))


async def test_an_abstract_job_is_extended_but_neither_run_nor_queued(open_box):
    box = await open_box(Concrete)
    with pytest.raises(DispatchError, match="Base"):
        await box.dispatch(Base())
    job_id = await box.dispatch(Concrete())
    await box.drain()
    assert await box.result(job_id, timeout=5) == "Concrete"
    assert not Base.__jobspec__.runnable
    assert Concrete.__jobspec__.policy().tries == 7


async def test_a_job_with_a_field_from_a_later_release_waits_for_a_newer_worker(open_box):
    old = await open_box(Invite)
    job_id = await stored(old, address="a@example.com", language="de")
    await old.drain()
    waiting = await row(old, job_id)
    assert waiting["attempts"] == 0
    assert "newer worker" in waiting["wait_reason"]
    new = await open_box(NewerInvite)
    await new.drain()
    assert await new.result(job_id, timeout=5) == "de"


async def test_it_fails_after_a_day_without_one(open_box):
    box = await open_box(Invite)
    job_id = await stored(box, address="a@example.com", language="de")
    await box.db.execute("update postbox.live set retrying_for = 86400")
    await box.drain()
    assert (await row(box, job_id))["state"] == "failed"


async def test_stored_arguments_are_upgraded_and_those_that_still_do_not_fit_fail(open_box):
    box = await open_box(Invite)
    renamed = await stored(box, email="a@example.com")
    misfit = await stored(box, email=7)
    await box.drain()
    assert await box.result(renamed, timeout=5) == "a@example.com"
    assert "do not fit Invite" in (await row(box, misfit))["error"]
