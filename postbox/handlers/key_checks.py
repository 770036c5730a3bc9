"""The doctor's check of an API key."""

from collections.abc import Awaitable, Callable

from postbox.monitoring.doctor.findings import Finding
from postbox.outbound.errors import ClientError


async def check_key(
    service: str, key: str, try_key: Callable[[], Awaitable[object]] | None
) -> Finding:
    check = f"{service} key"
    variable = f"{service.upper()}_API_KEY"
    if not key:
        detail = "none is set, so the jobs that need it wait"
        return Finding(check, "warning", detail, f"Set {variable}.")
    if not try_key:
        return Finding(check, "ok", "set; --try-keys tries it")
    try:
        await try_key()
    except ClientError as error:
        remedy = f"Check {variable}, and that its project may use the API."
        return Finding(check, "error", str(error), remedy)
    return Finding(check, "ok", "accepted")
