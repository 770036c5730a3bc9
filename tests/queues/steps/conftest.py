import pytest

from postbox import Job


@pytest.fixture
def start(open_box):
    """Gives `box, job_id = await start(handler, *other_jobs, **settings)`."""

    async def start(handler, *others, **settings):
        async def handle(self, ctx):
            return await handler(ctx)

        namespace = {"handle": handle, "backoff": 0} | settings
        process = type(Job)("Process", (Job,), namespace)
        box = await open_box(process, *others)
        return box, await box.dispatch(process())

    return start
