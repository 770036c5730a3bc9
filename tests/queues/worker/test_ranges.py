import json
import random
from types import SimpleNamespace

from postbox.queues.worker.ranges import by_claim, ranges_of


class Claim:
    def __init__(self, started_at):
        self.started_at = started_at


def run(claim, job_id, result=None):
    encoded = None if result is None else json.dumps(result).encode()
    return SimpleNamespace(claim=claim, id=job_id, result=encoded)


def test_neighbours_of_one_claim_share_a_range_and_a_gap_ends_it():
    first = Claim("first")
    second = Claim("second")
    runs = [run(first, 2), run(second, 3), run(first, 1), run(first, 4)]
    assert list(zip(*ranges_of(by_claim(runs)), strict=True)) == [
        ("first", 1, 2, None),
        ("first", 4, 4, None),
        ("second", 3, 3, None),
    ]


def test_ranges_name_exactly_the_jobs_that_ended_each_with_its_own_claim_and_result():
    chance = random.Random(1)
    for _ in range(300):
        claims = [Claim(n) for n in range(chance.randint(1, 3))]
        ended = {
            job_id: (chance.choice(claims), chance.choice([None, None, 0, [job_id]]))
            for job_id in chance.sample(range(12), chance.randint(1, 12))
        }
        runs = [run(claim, job_id, result) for job_id, (claim, result) in ended.items()]
        named = []
        for started_at, first, last, results in zip(*ranges_of(by_claim(runs)), strict=True):
            ids = range(first, last + 1)
            values = json.loads(results) if results else [None] * len(ids)
            for job_id, value in zip(ids, values, strict=True):
                named.append((job_id, (claims[started_at], value)))
        assert len(named) == len(ended)
        assert dict(named) == ended
