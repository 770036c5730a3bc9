"""Decides how many jobs the process may start, whichever of its pools asks."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from postbox.queues.definition.spec import JobSpec
from postbox.queues.limits.gates import Gate
from postbox.queues.worker.lanes import QueueSlots
from postbox.queues.worker.recorder import Recorder
from postbox.queues.worker.suspects import Suspects
from postbox.queues.worker.tracks import Track

# One is being committed and one gathered, so that jobs need not wait for either.
OUTCOMES_PER_SLOT = 2


class Admission:
    def __init__(
        self,
        recorder: Recorder,
        suspects: Suspects,
        gates: Mapping[str, Gate],
        *,
        is_open: Callable[[], bool],
        room_in_children: Callable[[JobSpec], int],
        max_jobs: int | None,
    ) -> None:
        self.slots = 0
        """Of all pools."""
        self.paused: frozenset[str] = frozenset()
        self.calls_asked = 0
        """By the claims that are under way."""
        self.jobs_left = max_jobs or math.inf
        self._recorder = recorder
        self._suspects = suspects
        self._gates = gates
        self._is_open = is_open
        self._room_in_children = room_in_children
        self._is_claiming_suspect = False
        self._refused: set[Callable[[], None]] = set()

    def may_start(self, queues: Collection[QueueSlots]) -> bool:
        """Not while too many outcomes await their commit, or one that may halt a flow there."""
        if self._is_claiming_suspect or not self._is_open():
            return False
        if self._recorder.pending > OUTCOMES_PER_SLOT * self.slots:
            return False
        return not self._recorder.may_halt_flow(queues)

    def room(
        self, track: Track, wanted: int, pool_size: int, *, is_ahead: bool
    ) -> tuple[int, float]:
        """How many of a track's calls may be claimed. If a limit allows none, also until when."""
        lane = track.lane
        if lane.slots.queue in self.paused:
            return 0, math.inf
        if self._recorder.held_up(lane) > OUTCOMES_PER_SLOT * pool_size:
            return 0, math.inf
        suspects_room = self._suspects.room(track.crashes, pool_size)
        calls = int(min(wanted, self.jobs_left - self.calls_asked, suspects_room))
        if lane.spec.cls.process and not is_ahead:
            calls = min(calls, self._room_in_children(lane.spec))
        for name in lane.spec.limits:
            if calls <= 0:
                break
            calls = self._gates[name].room(calls)
            if not calls:
                return 0, self._gates[name].closed_until
        return calls, math.inf

    def call_on_change(self, callback: Callable[[], None]) -> None:
        """Once, when what was refused may be allowed."""
        self._refused.add(callback)

    def note_change(self) -> None:
        callbacks = self._refused
        self._refused = set()  # one that is refused again waits for the next change
        for callback in callbacks:
            callback()

    @contextmanager
    def claiming(self, calls: int, *, suspect: bool = False) -> Iterator[None]:
        self.calls_asked += calls
        self._is_claiming_suspect |= suspect
        try:
            yield
        finally:
            self.calls_asked -= calls
            if suspect:
                self._is_claiming_suspect = False
            if suspect or self.jobs_left < math.inf:
                self.note_change()
