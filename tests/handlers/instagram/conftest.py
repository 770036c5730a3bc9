import pytest

from tests.handlers.instagram.support import Collector


@pytest.fixture
def collector_settings():
    return {"pace": 0}


@pytest.fixture
async def service(start_service, collector_settings):
    return await start_service(collectors=collector_settings)


@pytest.fixture
async def collector(service):
    return Collector(await service.client_with("collector"))


@pytest.fixture
async def rival(service):
    return Collector(await service.client_with("collector"))
