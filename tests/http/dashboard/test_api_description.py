import sys
from pathlib import Path

import anyio

from postbox import batch
from tests.http.api.support import Charge, Flaky, Greet, post

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)


async def test_schemathesis_finds_no_server_error_and_no_reply_that_differs_from_the_description(
    start_service, tmp_path
):
    service = await start_service(jobs=[Greet, Charge, Flaky])
    await service.box.dispatch(batch(Greet(who="Ada"), Flaky(), allow_failures=True))
    await service.drain()
    await post(service, "/api/imports", {"urls": ["instagram.com/ada"]})
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {await service.token('admin')}", "--checks", CHECKS),
        *(
            "--phases",
            "fuzzing",
            "--max-examples",
            "4",
            "--seed",
            "1",
            "--no-shrink",
            "--suppress-health-check",
            "all",
        ),
        *("--exclude-path", "/api/collector/jobs/lease"),  # it waits for work, as it should
    ]
    result = await anyio.run_process(command, cwd=tmp_path, check=False)
    assert result.returncode == 0, result.stdout.decode()
