import pytest

from tests.chaos.run import Chaos


async def test_every_promise_holds_through_each_kind_of_fault(tmp_path):
    chaos = Chaos(tmp_path, seed=1)
    assert await chaos.run(10_000, 6) == []
    assert len(chaos.evidence.accepted) >= 10_000


@pytest.mark.parametrize(
    ("sabotage", "faults", "promise"),
    [("fencing", ["freeze"] * 2, "4"), ("limit", ["cut"] * 3, "5"), ("callback", ["cut"], "6")],
)
async def test_the_checker_objects_when_the_engine_is_broken_on_purpose(
    tmp_path, sabotage, faults, promise
):
    """A broken engine shows only when a fault lands on the right job, which one short run can miss."""
    for seed in range(1, 7):
        found = await Chaos(tmp_path / str(seed), seed, sabotage).run(500, len(faults), faults)
        if promise in {objection[0] for objection in found}:
            return
    pytest.fail(f"the checker never saw promise {promise} broken")
