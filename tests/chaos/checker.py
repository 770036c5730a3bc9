"""Judges a chaos run by what its handlers logged and by the views. It shares no engine logic.

Each objection begins with the number of the promise that was broken.
"""

import hashlib
import itertools
import math
from collections import Counter, defaultdict

from tests.chaos.jobs import AT_ONCE, RATE, large_result

RECOVERY = 15
LATE_START = 0.1  # a busy machine may hold up a handler for so long before it logs its start
COMPLETE_THEMSELVES = ("Effect", "BlockingEffect", "WritingProbe")
WRITERS = (*COMPLETE_THEMSELVES, "OnSuccess", "ChildEffect")
FAIL_ONCE = ("Flaky", "OnSuccess")
OVERRUN = ("ThreadOverrun", "ChildOverrun")
LIMITED = ("Rated", "Scarce", "Keyed")
LABELS = ("a", "b", "c", "d", "e", "then", "finally")
ORDER = [
    ("a", "b"),
    ("a", "c"),
    ("c", "d"),
    ("b", "then"),
    ("d", "then"),
    ("d", "finally"),
    ("then", "e"),
    ("finally", "e"),
]
JOBS = """
    select name, state, attempts, error, wait_reason, (args -> 'serial')::bigint as serial,
        (args -> 'key')::int as key, (args -> 'flow')::bigint as flow, args ->> 'label' as label,
        args ->> 'fault' as fault,
        case when attempts > 1 then array(select error from postbox.errors where job = id) end
            as errors,
        case when name = 'Large' then md5(result #>> '{}') else result::text end as result
    from postbox.job_details
"""
TICKS = """
    select count(*), extract(epoch from max(created_at) - min(created_at))::float8
    from postbox.jobs where name = 'Scheduled'
"""


async def objections(evidence, db):
    runs = evidence.runs()
    jobs = await db.fetch(JOBS)
    effects = Counter(serial for (serial,) in await db.fetch("select serial from effects"))
    by_name = defaultdict(list)
    for job in jobs:
        by_name[job["name"]].append(job)

    found = [*check_stored(jobs, effects, evidence)]
    for job in jobs:
        history = runs.get(job["serial"], ())
        for objection in check_job(job, history, effects[job["serial"]], evidence):
            aim = f" aimed at {job['fault']}" if job["fault"] else ""
            details = f"errors: {job['errors']}, runs: {history}"
            found.append(f"{objection}: {job['name']} {job['serial']}{aim}, {details}")
    found += check_receipts(by_name)
    found += check_limits(by_name, runs, evidence)
    found += check_flows(by_name["Link"], runs, evidence)
    found += check_ticks(*await db.fetchrow(TICKS))
    found += [f"3: an open transaction held up other work until {at}" for at in evidence.stalls]
    return found


def check_stored(jobs, effects, evidence):
    stored = Counter(job["serial"] for job in jobs if job["serial"] is not None)
    for serial in evidence.accepted - stored.keys():
        yield f"1: job {serial} was accepted and is gone"
    for serial in evidence.rolled_back & stored.keys():
        yield f"1: job {serial} was rolled back and is there"
    for serial in effects.keys() - stored.keys():
        yield f"4: job {serial} is gone, but its effect committed"
    for serial, count in stored.items():
        if count > 1:
            yield f"1: job {serial} is stored {count} times"


def check_job(job, history, effects, evidence):
    name = job["name"]
    if name == "Stranger":
        if "knows" not in (job["wait_reason"] or ""):
            yield "7: it does not say that nobody knows it"
    elif job["serial"] is None and job["state"] != "failed":
        pass  # a schedule's job, which may be under way
    elif job["state"] != "succeeded":
        yield f"1: it is {job['state']} ({job['error'] or job['wait_reason']})"
    else:
        yield from check_success(job, history, effects, evidence)
    for run, following in itertools.pairwise(history):
        if following.start < run.end:
            so_far = [each._replace(end=following.start) for each in (run, following)]
            if not any(map(evidence.may_overlap, so_far)):
                yield "1: two runs overlapped"
        if run.how == "lost" and name not in LIMITED:
            waited = following.start - run.end - evidence.downtime(run.end, following.start)
            if waited > RECOVERY:
                yield f"3: it waited {waited:.1f} s after its process died"


def check_success(job, history, effects, evidence):
    name = job["name"]
    if name not in COMPLETE_THEMSELVES and not any(run.how == "end" for run in history):
        yield "1: it succeeded without running to its end"
    if not fits_tries(job, history, evidence):
        yield f"2: it spent {job['attempts']} tries"
    if effects != (name in WRITERS):
        yield f"4: its effect committed {effects} times"
    if job["result"] not in possible_results(job):
        yield "4: it has a wrong result"


def fits_tries(job, history, evidence):
    name = job["name"]
    if name in OVERRUN:
        return job["attempts"] >= 2
    expected = 1 + (name in FAIL_ONCE)
    if name in WRITERS and job["attempts"] > expected:
        # A handler's own statements keep the server's timeouts.
        if name in COMPLETE_THEMSELVES:
            spans = [(run.start, run.end) for run in history if run.how == "abort"]
        else:  # its statements run after it
            spans = [(run.start, run.end + 1) for run in history]
        timed = [span for span in spans if evidence.during("timeouts", *span)]
        return job["attempts"] <= expected + len(timed)
    return job["attempts"] == expected


def possible_results(job):
    match job["name"]:
        case "Large":
            return [hashlib.md5(large_result(job["serial"]).encode()).hexdigest()]
        case "Probe":
            return [str(job["serial"])]
        case "WritingProbe":  # it has completed before it returns
            return [str(job["serial"]), None]
    return [None]


def check_receipts(by_name):
    owed = {-job["serial"] for job in by_name["OnSuccess"] if job["state"] == "succeeded"}
    queued = {job["serial"] for job in by_name["Receipt"]}
    for serial in owed ^ queued:
        yield f"4: the success of job {-serial} and its receipt did not commit together"


def check_limits(by_name, runs, evidence):
    rated = [run for job in by_name["Rated"] for run in runs[job["serial"]]]
    starts = sorted(run.start for run in rated if not evidence.may_overlap(run))
    crowded = [
        first
        for first, later in zip(starts, starts[RATE:], strict=False)
        if later - first < 1 - LATE_START
        # A rate is kept by the database's clock.
        and not evidence.clock_stepped(first - 0.1, later)
    ]
    for first in crowded[:3]:
        yield f"5: more than {RATE} calls in the second after {first}"

    most, at = most_at_once(by_name["Scarce"], runs, evidence)
    if most > AT_ONCE:
        yield f"5: {most} ran at once at {at}"

    for name, promise in (("Unique", 1), ("Keyed", 5)):
        by_key = defaultdict(list)
        for job in by_name[name]:
            by_key[job["key"]].append(job)
        for key, jobs in by_key.items():
            most, at = most_at_once(jobs, runs, evidence)
            if most > 1:
                yield f"{promise}: two {name} jobs with key {key} ran at once at {at}"


def most_at_once(jobs, runs, evidence):
    """How many, and when."""
    counted = [run for job in jobs for run in runs[job["serial"]] if not evidence.may_overlap(run)]
    changes = [(run.start, 1) for run in counted] + [(run.end, -1) for run in counted]
    running = 0
    peak = (0, 0)
    for at, change in sorted(changes):
        running += change
        peak = max(peak, (running, at))
    return peak


def check_flows(links, runs, evidence):
    serials = defaultdict(lambda: defaultdict(list))
    for job in links:
        serials[job["flow"]][job["label"]].append(job["serial"])
    for flow in {*evidence.flows, *serials}:
        queued = {label: len(each) for label, each in serials[flow].items()}
        if queued != dict.fromkeys(LABELS, 1):
            yield f"6: flow {flow} queued {queued}"
            continue
        history = {label: runs[serial] for label, (serial,) in serials[flow].items()}
        for earlier, later in ORDER:
            ends = [run.end for run in history[earlier] if run.how == "end"]
            if any(run.start < min(ends, default=math.inf) for run in history[later]):
                yield f"6: in flow {flow}, {later} started before {earlier} had ended"


def check_ticks(count, seconds):
    if count > (seconds or 0) + 2:
        yield f"1: a schedule of once a second fired {count} times in {seconds:.1f} s"
