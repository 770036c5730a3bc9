"""Describes jobs that succeeded as postbox.succeed takes them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from postbox.queues.context import Context
from postbox.queues.running.claim import Claim

_claim_of = attrgetter("claim")
_id_of = attrgetter("id")
_result_of = attrgetter("result")


class Ranges(NamedTuple):
    started_at: list[datetime | None]
    firsts: list[int]
    lasts: list[int]
    results: list[str | None]


def by_claim(runs: Sequence[Context]) -> dict[Claim, list[Context]]:
    grouped: defaultdict[Claim, list[Context]] = defaultdict(list)
    for claim, same in groupby(runs, _claim_of):
        grouped[claim] += same
    return grouped


def ranges_of(claims: dict[Claim, list[Context]]) -> Ranges:
    """Jobs that were dispatched together mostly end together, so there are few ranges."""
    ranges = Ranges([], [], [], [])
    for claim, runs in claims.items():
        runs.sort(key=_id_of)
        has_results = any(map(_result_of, runs))
        for first, end in _unbroken_stretches(runs):
            ranges.started_at.append(claim.started_at)
            ranges.firsts.append(runs[first].id)
            ranges.lasts.append(runs[end - 1].id)
            ranges.results.append(_as_array(runs[first:end]) if has_results else None)
    return ranges


def _unbroken_stretches(runs: list[Context]) -> Iterator[tuple[int, int]]:
    first = 0
    if runs[-1].id - runs[0].id >= len(runs):
        for place in range(1, len(runs)):
            if runs[place].id != runs[place - 1].id + 1:
                yield first, place
                first = place
    yield first, len(runs)


def _as_array(runs: list[Context]) -> str:
    return (b"[" + b",".join([run.result or b"null" for run in runs]) + b"]").decode()
