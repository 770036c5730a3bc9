import pytest


@pytest.fixture
def schemas():
    return ("postbox", "access")
