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
async def test_the_checker_objects_when_the_engine_is_broken_on_purpose(tmp_path, sabotage, faults, promise):
    found = await Chaos(tmp_path, seed=1, sabotage=sabotage).run(500, len(faults), faults)
    assert promise in {objection[0] for objection in found}
