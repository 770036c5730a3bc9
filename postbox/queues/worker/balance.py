"""Divides a pool's slots among its queues."""

from __future__ import annotations

from collections.abc import Sequence

from postbox.queues.options import Group


def split(group: Group, slots: int, weights: Sequence[float]) -> list[int]:
    """Each queue's minimum, and then slot by slot to the queue with the most weight for what it has."""
    ceiling = group.maximum or slots
    floor = group.minimum if any(weights) else 0
    weights = weights if any(weights) else [1.0] * len(weights)
    caps = [min(floor, ceiling)] * len(weights)
    for _ in range(slots - sum(caps)):
        wanting = [n for n, cap in enumerate(caps) if cap < ceiling and weights[n]]
        if not wanting:
            break
        caps[max(wanting, key=lambda n: weights[n] / (caps[n] + 1))] += 1
    return caps


def shifted(group: Group, caps: Sequence[int], wanted: Sequence[int]) -> list[int]:
    """One step toward `wanted`."""
    if group.shift is None:
        return list(wanted)
    return [cap + max(-group.shift, min(group.shift, goal - cap)) for cap, goal in zip(caps, wanted, strict=True)]
