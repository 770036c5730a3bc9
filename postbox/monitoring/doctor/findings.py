"""What a check has to say."""

from collections.abc import AsyncIterator, Callable
from typing import Literal

import msgspec

from postbox.outbound.deps import Deps


class Finding(msgspec.Struct):
    check: str
    status: Literal["ok", "off", "warning", "error"]
    detail: str
    remedy: str | None = None


Check = Callable[[Deps, bool], AsyncIterator[Finding]]
"""`async def check(deps, try_keys)`. Only with `try_keys` may it spend anything on a service."""
