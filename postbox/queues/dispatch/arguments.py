"""Turns jobs into lines of JSON, and refuses those that would not come back the same."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import Any

import msgspec

from postbox.queues.definition.spec import JobSpec
from postbox.queues.definition.storable import encode_other, is_model
from postbox.queues.errors import DispatchError
from postbox.queues.job import Job

MAX_BYTES = 2**20
MAX_DEPTH = 64
Buffer = bytes | bytearray | memoryview

_encoder = msgspec.json.Encoder(enc_hook=encode_other)
_canonical = msgspec.json.Encoder(enc_hook=encode_other, order="deterministic")


def encode_lines(spec: JobSpec, jobs: Sequence[Job]) -> str:
    """Encode jobs of one class, a line each. Slow checks run only where a quick one finds cause."""
    try:
        lines = _encoder.encode_lines(jobs)
        decoded = spec.decoder.decode_lines(lines)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        _refuse_unstorable(jobs)
        where = re.sub(r"`\$\[\d+\]", "`$", str(error))  # without the job's place in the list
        raise DispatchError(f"{spec.name}: {where}") from None

    changed = decoded != jobs
    if b"\\u0000" in lines or (changed and b"null" in lines):
        _refuse_unstorable(jobs)
    if changed:
        _refuse_changed_types(jobs, decoded)
    if len(lines) > MAX_BYTES or _count_brackets(lines) >= len(jobs) + MAX_DEPTH:
        _refuse_oversized(jobs, lines)
    if spec.keys:
        lines = _canonical.encode_lines(decoded)  # equal arguments must make equal keys
    return lines[:-1].decode()


def encode_result(result: object) -> bytes:
    return encode_json(result, "the result")


def encode_json(value: object, what: str) -> bytes:
    encoded = _encoder.encode(value)
    if len(encoded) > MAX_BYTES:
        raise ValueError(f"{what} is limited to 1 MiB")
    if fault := _fault(value, 1):
        raise ValueError(f"{what} {fault}")
    return encoded


def _count_brackets(encoded: bytes) -> int:
    return encoded.count(b"{") + encoded.count(b"[")


def _refuse_oversized(jobs: Sequence[Job], lines: bytes) -> None:
    for job, line in zip(jobs, lines.split(b"\n"), strict=False):
        if len(line) > MAX_BYTES:
            raise DispatchError(
                f"{job.__jobspec__.name}: job arguments are limited to 1 MiB, "
                f"and these are {len(line):,} bytes"
            )
        if _count_brackets(line) > MAX_DEPTH:
            _refuse_unstorable([job])


def _refuse_changed_types(jobs: Sequence[Job], decoded: Sequence[Job]) -> None:
    for job, stored in zip(jobs, decoded, strict=True):
        for field in job.__struct_fields__:
            if change := _change(getattr(job, field), getattr(stored, field)):
                raise DispatchError(
                    f"{job.__jobspec__.name}: argument {field} holds {change}. "
                    "Give it the type that is meant."
                )


def _change(given: Any, stored: Any) -> str | None:
    """Describe a value that JSON writes as text, and that no annotation turns back."""
    if is_model(type(given)):
        return _change_of_model(given, stored)
    same_type = str if isinstance(stored, str) else Buffer
    if isinstance(stored, str | bytes) and not isinstance(given, same_type):
        return f"a {type(given).__name__} that would come back as {type(stored).__name__}"
    pairs: Iterable[tuple[Any, Any]] = ()
    if isinstance(given, dict) and isinstance(stored, dict):
        pairs = zip(given.items(), stored.items(), strict=False)
    elif isinstance(given, list | tuple) and isinstance(stored, list | tuple):
        pairs = zip(given, stored, strict=False)
    elif type(given) is type(stored):
        pairs = [(getattr(given, name), getattr(stored, name)) for name in _field_names(given)]
    return next(filter(None, starmap(_change, pairs)), None)


def _field_names(value: Any) -> Sequence[str]:
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return getattr(value, "__struct_fields__", ())


def _change_of_model(given: Any, stored: Any) -> str | None:
    """A model may hide a field from its JSON, as it does with a SecretStr."""
    name = type(given).__name__
    if type(stored) is not type(given):
        return f"a {name} that would come back as {type(stored).__name__}"
    fields = dict(stored)
    for field, value in given:
        if field not in fields or fields[field] != value:
            return f"a {name} whose {field} would come back changed"
    return None


def _refuse_unstorable(jobs: Sequence[Job]) -> None:
    for job in jobs:
        for field in job.__struct_fields__:
            if fault := _fault(getattr(job, field), 2):
                raise DispatchError(f"{job.__jobspec__.name}: argument {field} {fault}") from None


def _fault(value: Any, depth: int) -> str | None:
    match value:
        case None | int():
            return None
        case str():
            if "\0" in value or value.encode(errors="ignore").decode() != value:
                return "holds a NUL or half a surrogate pair, which PostgreSQL cannot store"
            return None
        case float():
            return None if math.isfinite(value) else f"holds {value}, which JSON cannot store"
        case dict() | list() | tuple() | set() | frozenset() if depth <= MAX_DEPTH:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            return next(filter(None, (_fault(item, depth + 1) for item in items)), None)
        case dict() | list() | tuple() | set() | frozenset():
            return f"is nested past the limit of {MAX_DEPTH} levels"
    try:
        return _fault(msgspec.to_builtins(value, enc_hook=encode_other), depth)
    except RecursionError:
        return f"is nested past the limit of {MAX_DEPTH} levels"
    except TypeError:
        return f"holds a {type(value).__name__}, which JSON cannot store"
