import asyncio
from contextlib import AsyncExitStack

import pytest

from postbox import Postbox
from tests.queues.support import Workers


@pytest.fixture
def schemas():
    return ("postbox",)


@pytest.fixture
async def open_box(database_url):
    async with AsyncExitStack() as stack:

        async def open_box(*jobs, url=database_url, **options):
            return await stack.enter_async_context(Postbox.connect(url, jobs=jobs, **options))

        yield open_box


@pytest.fixture
async def work(open_box):
    """Starts `box.work` in the background, and stops it after the test."""
    tasks = []

    def start(box, *args, **options):
        tasks.append(asyncio.create_task(box.work(*args, **options)))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    for ending in await asyncio.gather(*tasks, return_exceptions=True):
        assert not isinstance(ending, Exception), ending


@pytest.fixture
def workers():
    """Starts real worker processes on the jobs of tests/queues/process_jobs.py."""
    started = Workers()
    yield started
    started.kill_all()
