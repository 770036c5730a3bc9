import pytest

from tests.http.api.support import PLAIN


@pytest.fixture
def schemas():
    return "postbox", "access"


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN)
