"""Bounds the memory that unfinished request bodies hold together."""

from collections.abc import Callable

MAX_HELD = 64 * 2**20  # more than the largest body that any route takes
LEAST_CHARGE = 64 * 2**10  # for a connection's own buffers

GiveUp = Callable[[], None]


class Uploads:
    """When they hold too much, those that have been silent longest are given up.

    Refusing new ones instead would let a few stalled clients shut out all the others.
    """

    def __init__(self) -> None:
        self._sizes: dict[GiveUp, int] = {}  # the longest silent first
        self._held = 0

    def note_progress(self, give_up: GiveUp, size: int) -> None:
        self.forget(give_up)
        self._sizes[give_up] = max(size, LEAST_CHARGE)
        self._held += self._sizes[give_up]
        while self._held > MAX_HELD and len(self._sizes) > 1:
            stalest = next(iter(self._sizes))
            self.forget(stalest)
            stalest()

    def forget(self, give_up: GiveUp) -> None:
        self._held -= self._sizes.pop(give_up, 0)
