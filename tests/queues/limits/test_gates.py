import asyncio
import math

from postbox.queues.limits import gates
from postbox.queues.limits.gates import Gate

HOURLY = {"rate": 1, "per": 3600, "margin": 1}


def gate_for(rule):
    gate = Gate()
    gate.follow(rule)
    return gate


async def test_only_a_rate_that_all_keys_share_is_paced_here():
    assert gate_for({"concurrency": 1}).room(50) == 50
    assert gate_for(HOURLY | {"per_key": True}).room(50) == 50
    assert gate_for(HOURLY).room(50) == 1


async def test_a_burst_is_a_tenth_of_a_second_and_at_most_a_tenth_of_the_rate():
    assert gate_for({"rate": 60_000, "per": 60}).room(500) == 100
    assert gate_for({"rate": 50, "per": 0.01}).room(500) == 5


async def test_a_call_that_was_counted_closes_the_gate_until_the_rule_changes():
    gate = gate_for(HOURLY)
    await gate.count(1)
    await gate.count(1)  # beyond its capacity, and still it does not wait
    assert gate.room(1) == 0
    assert not gate.lacks_slot
    gate.follow(dict(HOURLY))
    assert gate.room(1) == 0
    gate.follow(HOURLY | {"rate": 2})
    assert gate.room(1) == 1


async def test_a_gate_that_waits_for_a_slot_is_looked_at_again_or_reopened(monkeypatch):
    now = 100
    monkeypatch.setattr(gates, "monotonic", lambda: now)
    gate = gate_for({"concurrency": 1})
    gate.close(math.inf, look_after=1)
    assert gate.lacks_slot
    assert gate.room(1) == 0
    now += 1
    assert gate.room(1) == 1
    gate.close(math.inf)
    gate.reopen()
    assert not gate.lacks_slot
    assert gate.room(1) == 1


async def test_a_running_job_that_waits_its_turn_goes_before_new_ones():
    gate = gate_for(HOURLY)
    await gate.count(1)

    async def spend():
        async with gate.turn(1):
            await asyncio.Event().wait()

    waiting = asyncio.create_task(spend())
    await asyncio.sleep(0)
    gate.reset()
    assert gate.room(1) == 0
    waiting.cancel()
    await asyncio.wait([waiting])
    gate.reopen()
    assert gate.room(1) == 1
