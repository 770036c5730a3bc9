import os
import re

import pytest

from tests.chaos.evidence import Evidence
from tests.chaos.faults import KINDS
from tests.chaos.run import run_chaos
from tests.chaos.sabotage import OBJECTIONS
from tests.chaos.servers import find_faketime

pytestmark = pytest.mark.timeout(300)


@pytest.fixture
def evidence(tmp_path):
    if not find_faketime():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("libfaketime is not installed")
    return Evidence(tmp_path)


async def test_every_promise_holds_through_each_kind_of_fault(evidence):
    assert await run_chaos(evidence, 10_000, KINDS) == []
    assert len(evidence.accepted) >= 10_000


async def test_the_checker_objects_to_each_way_of_breaking_the_engine(evidence):
    plan = [kind for kind in KINDS if kind in OBJECTIONS]
    found = "\n".join(await run_chaos(evidence, 100, plan, sabotages=list(OBJECTIONS)))
    assert [name for name, pattern in OBJECTIONS.items() if not re.search(pattern, found)] == []
