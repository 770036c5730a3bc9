import math
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from postbox.queues.worker import tracks
from postbox.queues.worker.tracks import Track, TrackLine


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def track(number=1, *, priority=0, rank=0, head=0, **fields):
    lane = SimpleNamespace(slots=SimpleNamespace(rank=rank))
    return Track((number, priority), lane, (at(head), 0), (at(head), 0), **fields)


def claimed(ids=None, *, next_in=None, next_key=None):
    return {
        "ids": ids,
        "started_at": at(50),
        "last_at": at(40),
        "next_at": None if next_in is None else at(50 + next_in),
        "next_id": None if next_in is None else 99,
        "next_key": next_key,
    }


def line_of(*members):
    line = TrackLine()
    for member in members:
        line.by_key[member.key] = member
        line.put(member, 0)
    return line


def test_a_claim_moves_the_track_past_its_jobs_and_says_when_it_is_due():
    one = track(due=0)
    one.follow_claim(claimed([7, 8], next_in=30), began=1, now=2, lingers=False)
    assert one.position == (at(40), 8)
    assert one.head == (at(80), 99)
    assert one.due == 32
    one.follow_claim(claimed(), began=32, now=33, lingers=False)
    assert one.position == (at(40), 8)
    assert one.due == math.inf


def test_a_wake_up_during_a_claim_is_kept():
    one = track(due=0, head=10)
    one.wake((at(5), 0), due=1.5, now=1.5)
    one.follow_claim(claimed([7]), began=1, now=2, lingers=False)
    assert one.position == (at(5), 0)
    assert one.due <= 2


def test_a_wake_up_never_skips_jobs_or_delays_the_track():
    one = track(due=3, head=10)
    one.wake((at(20), 0), due=9, now=1)
    assert one.position == (at(10), 0)
    assert one.due == 3


def test_a_busy_track_that_ran_dry_is_asked_again_for_a_moment():
    one = track(due=0, last_claimed_at=2)
    one.follow_claim(claimed(), began=1, now=2, lingers=True)
    assert one.due == 2 + tracks.LINGER_POLL
    one.follow_claim(claimed(), began=2, now=3, lingers=True)
    assert one.due == math.inf


def test_a_round_of_keys_that_found_nothing_rests_until_its_earliest_key_is_due():
    one = track(due=0)
    one.follow_keyed_claim(claimed(next_in=100, next_key="m"), began=1, now=2, gave_way=False)
    assert one.after_key == "m"
    assert one.due == 0
    one.follow_keyed_claim(claimed(next_in=500), began=2, now=3, gave_way=False)
    assert one.after_key == ""
    assert one.due == 102
    one.wake(one.position, due=4, now=4)
    assert one.due == 3 + 2 * tracks.REST_AFTER_EMPTY_ROUND


def test_a_round_of_keys_that_found_a_job_is_followed_by_another_unless_it_gave_way():
    one = track(due=0, last_claimed_at=2)
    one.follow_keyed_claim(claimed(), began=1, now=2, gave_way=False)
    assert one.due == 0
    one.follow_keyed_claim(claimed(), began=1, now=2, gave_way=True)
    assert one.due == 2 + tracks.REST_FOR_RIVAL


def test_the_line_orders_by_crashes_then_queue_then_priority_then_age():
    in_order = [
        track(1, due=0, crashes=2, rank=1, head=9),
        track(2, due=0, priority=5, head=9),
        track(3, due=0, head=1),
        track(4, due=0, head=2),
        track(5, due=0, rank=1, priority=9),
    ]
    line = line_of(*reversed(in_order))
    assert list(iter(lambda: line.pop(0), None)) == in_order


def test_a_track_comes_up_once_and_only_when_it_is_due():
    later = track(due=5)
    line = line_of(later, track(2))
    assert line.pop(4) is None
    assert line.next_due == 5
    line.put(later, 4)
    assert line.pop(5) is later
    assert line.pop(1e9) is None


def test_a_track_that_was_put_off_or_dropped_does_not_come_up():
    put_off = track(1, due=0)
    dropped = track(2, due=0)
    line = line_of(put_off, dropped)
    put_off.due = math.inf
    line.put(put_off, 0)
    del line.by_key[dropped.key]
    assert line.pop(1) is None
