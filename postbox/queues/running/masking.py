"""Keeps the values of secret arguments out of what is stored, logged or shown."""

from typing import Any

import msgspec

from postbox.queues.definition.storable import encode_other
from postbox.queues.job import Job


def secrets_of(job: Job) -> list[Any]:
    """The values of secret arguments. A hook has those of the job that it carries."""
    spec = job.__jobspec__
    if spec.owner is not spec.cls:
        return secrets_of(job.job)  # type: ignore[attr-defined]
    # Bytes are stored in base64, but a handler writes them as they are.
    return [
        msgspec.to_builtins(getattr(job, field), builtin_types=kept, enc_hook=encode_other)
        for field in spec.secret
        for kept in ((), (bytes,))
    ]
