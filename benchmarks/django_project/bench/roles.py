"""python -m bench.roles ROLE. A role imports what needs Django to be set up."""

import statistics
import sys
import threading
import time
from itertools import count

import django
from django.conf import settings
from django.core.management import call_command
from django.db import close_old_connections, transaction

THREADS = 20  # as many as a worker of Postbox has
ROUNDS = 7
CALLS = 300


def fill(jobs):
    from bench import tasks
    from bench.jobs import Write, WriteOnce
    from postbox.contrib.django import dispatch_many
    from postbox.contrib.django.tasks.jobs import job_class

    call_command("migrate", run_syncdb=True, verbosity=0)
    numbers = range(int(jobs))
    match settings.ENTRANT:
        case "postbox":
            dispatch_many(Write(number=number) for number in numbers)
        case "postbox, exactly once":
            dispatch_many(WriteOnce(number=number) for number in numbers)
        case "postbox, django.tasks":
            dispatch_many(job_class(tasks.write)(args=[number]) for number in numbers)
        case "django-tasks-db":
            with transaction.atomic():
                for number in numbers:
                    tasks.write.enqueue(number)
        case "celery" | "celery, 4 a core":
            from bench import celery_app

            with celery_app.app.producer_or_acquire() as producer:
                for number in numbers:
                    celery_app.write.apply_async([number], producer=producer)


def write():
    """The job's own work, with no queue around it."""
    for _ in range(THREADS):
        threading.Thread(target=keep_writing).start()
    threading.Event().wait()  # once the main thread has ended, no other could start


def keep_writing():
    from bench.models import Entry

    for number in count():
        Entry.objects.create(number=number)
        close_old_connections()


def dispatch():
    from bench import tasks
    from bench.jobs import Write
    from bench.models import Entry
    from postbox.contrib.django import dispatch

    call_command("migrate", run_syncdb=True, verbosity=0)
    calls = {
        "Model.objects.create": lambda number: Entry.objects.create(number=number),
        "dispatch": lambda number: dispatch(Write(number=number)),
        "task.enqueue": tasks.write.enqueue,
    }
    rounds = [[time_in_atomic(call) for call in calls.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("One call inside atomic(), in microseconds")
    for name, seconds in zip(calls, medians, strict=True):
        print(f"  {name:24} {seconds * 1e6:8,.0f}   {seconds / medians[0]:5.2f} of a create")


def time_in_atomic(call):
    with transaction.atomic():
        began = time.perf_counter()
        for number in range(CALLS):
            call(number)
        return (time.perf_counter() - began) / CALLS


if __name__ == "__main__":
    django.setup()
    role = {"fill": fill, "write": write, "dispatch": dispatch}[sys.argv[1]]
    role(*sys.argv[2:])
