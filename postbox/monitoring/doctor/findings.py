"""What a check has to say."""

from typing import Literal

import msgspec


class Finding(msgspec.Struct):
    check: str
    status: Literal["ok", "off", "warning", "error"]
    detail: str
    remedy: str | None = None
