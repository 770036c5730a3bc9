import math

import pytest

from postbox.queues.worker import suspects
from postbox.queues.worker.suspects import ALONE, SINGLY, SUSPECT, Suspects


class Process:
    def __init__(self):
        self.now = 1000.0
        self.held = []
        self.suspects = Suspects(lambda: self.held, lambda: bool(self.held))

    def start(self, crashes):
        self.held.append(object())
        self.suspects.note_started(self.held[-1:], crashes)

    def room(self, crashes, slots=16):
        return self.suspects.room(crashes, slots)


@pytest.fixture
def process(monkeypatch):
    process = Process()
    monkeypatch.setattr(suspects, "monotonic", lambda: process.now)
    return process


def test_one_crash_makes_no_suspect(process):
    process.start(1)
    assert process.room(1) == math.inf
    assert process.room(SINGLY) == 1


def test_suspects_get_a_share_of_the_slots_and_at_least_one(process):
    assert process.room(SUSPECT, slots=1) == 1
    for room in (2, 1):
        assert process.room(SUSPECT) == room
        process.start(SUSPECT)
    assert process.room(SUSPECT) == 0
    assert process.room(0) == math.inf
    process.held.pop()
    assert process.room(SUSPECT) == 1


@pytest.mark.parametrize(("running", "wanted"), [(SINGLY, SUSPECT), (SUSPECT, SINGLY)])
def test_a_job_that_runs_singly_has_ordinary_company_but_no_suspect(process, running, wanted):
    process.start(running)
    assert process.room(wanted) == 0
    assert process.room(0) == math.inf


def test_a_process_empties_for_a_job_that_must_run_alone_and_stays_so(process):
    process.start(0)
    assert process.room(ALONE) == 0
    assert process.room(0) == 0
    process.held.clear()
    assert process.room(ALONE) == 1
    process.start(ALONE)
    assert process.room(0) == 0
    process.held.clear()
    assert process.room(0) == math.inf


def test_a_process_stops_emptying_once_another_has_taken_the_job(process):
    process.start(0)
    process.room(ALONE)
    process.now += suspects.STILL_WANTED_FOR
    assert process.room(0) == math.inf


def test_a_process_with_a_long_job_goes_back_to_work_and_tries_to_empty_later(process):
    process.start(0)
    process.room(ALONE)
    process.now += suspects.CLEAR_FOR + 1
    process.room(ALONE)
    assert process.room(0) == math.inf
    process.now += suspects.THEN_GIVE_WAY_FOR
    process.room(ALONE)
    assert process.room(0) == 0
