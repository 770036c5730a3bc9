"""Keeps the values of secret arguments out of what is stored, logged or shown."""

from typing import Any

import msgspec

from postbox.masking import Masker
from postbox.queues.context import Context
from postbox.queues.job import Job


def secrets_of(job: Job) -> list[Any]:
    """The values of secret arguments. A hook has those of the job that it carries."""
    spec = job.__jobspec__
    if spec.owner is not spec.cls:
        return secrets_of(job.job)  # type: ignore[attr-defined]
    # Bytes are stored in base64, but a handler writes them as they are.
    return [
        msgspec.to_builtins(getattr(job, field), builtin_types=kept)
        for field in spec.secret
        for kept in ((), (bytes,))
    ]


def masker_for(ctx: Context) -> Masker:
    """The client's own, unless the job has secrets."""
    mask: Masker = ctx.claim.services.box.mask
    if not ctx.job.__jobspec__.owner.__jobspec__.secret:
        return mask
    return mask.including([secrets_of(member.job) for member in ctx.members or (ctx,)])
