"""Collects what the hooks want carried from a dispatch to its runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from postbox.queues import hooks
from postbox.queues.dispatch.arguments import encode_json
from postbox.queues.errors import DispatchError
from postbox.queues.flows import Work

MAX_BYTES = 2**14  # it is stored once for each job


def capture(work: Sequence[Work], routes: Sequence[dict[str, Any]]) -> msgspec.Raw | None:
    """A JSON object with each carrier's value, or None if none has one."""
    name = _only(route["name"] for route in routes)
    queue = _only(route["queue"] for route in routes)
    dispatch = hooks.Dispatch(work, name, queue)
    values = {key: carrier.capture(dispatch) for key, carrier in hooks.carriers.items()}
    values = {key: value for key, value in values.items() if value is not None}
    if not values:
        return None
    try:
        encoded = encode_json(values, "it")
    except (TypeError, ValueError) as error:
        raise DispatchError(f"The context to carry cannot be stored: {error}") from None
    if len(encoded) > MAX_BYTES:
        raise DispatchError(f"The context to carry is limited to 16 KiB: {', '.join(values)}")
    return msgspec.Raw(encoded)


def _only(names: Iterable[str]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None
