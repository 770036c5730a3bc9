import asyncio
import os
from json import JSONDecodeError

from django.tasks import task

from lab.models import Note
from postbox import Fail


@task
def note(text, *, times=1):
    Note.objects.create(text=text * times)
    return (text, times)


@task(queue_name="emails", priority=5)
async def count_notes():
    return await Note.objects.acount()


@task(takes_context=True)
def succeed_second_time(context):
    if context.attempt == 1:
        raise KeyError("not yet")
    result = context.task_result
    return [result.id, result.status, context.attempt, len(result.errors)]


@task(takes_context=True)
async def own_id(context):
    return context.task_result.id


@task
def fail(how):
    if how == "result":
        return {1, 2}
    try:
        raise OSError("the cause")
    except OSError as cause:
        raise {
            "library": JSONDecodeError("two\n  lines\nValueError: of text", "", 0),
            "group": ExceptionGroup("several", [ValueError("one"), KeyError("two")]),
            "for good": Fail("no such order"),
        }[how] from cause


@task
async def hang():
    await asyncio.Event().wait()


@task
def process_id():
    return os.getpid()
