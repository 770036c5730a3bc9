from datetime import timedelta

import pytest

from postbox.testing.mailbox import serve_mailbox
from postbox.testing.servers import serve
from tests.handlers.youtube.support import UNPACED, Tube


@pytest.fixture
async def start_tube(start_service, db):
    """Gives a function that starts a service at 10:00 UTC.

    Calling it again starts another on the same database.
    """
    tube = Tube()
    await db.execute("update creators.owners set email = 'owner@example.org'")
    async with serve(tube.app) as url, serve_mailbox() as mailbox:
        tube.mailbox = mailbox

        async def start(public_url="{url}", limits=None, **youtube):
            is_first = tube.service is None
            tube.service = await start_service(
                youtube=tube.settings(url) | youtube,
                http={"public_url": public_url},
                limits=UNPACED | (limits or {}),
                mail={
                    "host": "127.0.0.1",
                    "port": mailbox.port,
                    "security": "none",
                    "sender": "news@example.org",
                },
            )
            if is_first:
                await tube.travel_to(
                    (tube.now() + timedelta(days=1)).replace(hour=10, minute=0, second=0)
                )
            return tube

        yield start
        failed = await db.fetch("select name, error from postbox.jobs where state = 'failed'")
        assert not failed


@pytest.fixture
async def tube(start_tube):
    return await start_tube()
