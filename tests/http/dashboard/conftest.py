import os

import pytest
from playwright.async_api import async_playwright

from tests.http.dashboard.support import Operator

OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
async def chromium(require_program):
    executable = require_program("chromium")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(
            executable_path=executable, chromium_sandbox=os.geteuid() != 0, args=OFFLINE
        )


@pytest.fixture
async def sign_in(chromium, start_service):  # so that the browser closes before the service does
    """Gives a function that signs a new browser in.

    A script error or a broken policy on any page fails the test.
    """
    operators = []

    async def sign_in(service, scope="admin", prefix=""):
        operator = Operator(await chromium.new_page(), service.url + prefix)
        operators.append(operator)
        await operator.sign_in(await service.token(scope))
        return operator

    yield sign_in
    for operator in operators:
        await operator.page.close()
    assert [fault for operator in operators for fault in operator.faults] == []
