import pytest

from postbox.handlers.ai.standin.server import GeminiStandIn
from postbox.testing.servers import serve

# A long period, since a call that starts more than 3% of it after its claim is charged again.
FAST = {"rate": 600_000, "per": 600}
UNLIMITED = {"ai-detection": FAST, "tag-consolidation": FAST}


@pytest.fixture
def gemini():
    return GeminiStandIn()


@pytest.fixture
async def start_ai(start_service, gemini):
    async with serve(gemini.app) as url:

        async def start(limits=UNLIMITED, work=False, jobs=(), **settings):
            return await start_service(
                gemini=gemini.settings(url) | settings, limits=limits, work=work, jobs=jobs
            )

        yield start


@pytest.fixture
async def service(start_ai):
    return await start_ai()


@pytest.fixture
def add_profiles(db):
    """Gives a function that stores a profile for each bio. Later ones have more followers."""

    async def add(*bios):
        rows = await db.fetch(
            "insert into creators.profiles (platform, external_id, title, description, followers)"
            " select 'youtube', gen_random_uuid(), 'Creator ' || n, bio, n"
            " from unnest($1::text[]) with ordinality b (bio, n) returning id",
            bios,
        )
        return [row["id"] for row in rows]

    return add
