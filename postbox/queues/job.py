"""The class that every job extends."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, dataclass_transform

import msgspec

from postbox.queues.definition.spec import ORDER_SETTINGS, JobSpec
from postbox.queues.definition.typos import refuse_typos
from postbox.queues.errors import DefinitionError, Duration
from postbox.queues.options import Schedule

Middleware = Callable[[Any, Any, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""`async def middleware(job, ctx, proceed)`, which awaits `proceed()` to run the handler."""


@dataclass_transform(kw_only_default=True, field_specifiers=(msgspec.field,))
class JobType(msgspec.StructMeta):
    """Makes annotated fields keyword-only arguments, and checks a class's settings at once."""

    def __new__(
        cls,
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        abstract: bool = False,
        **options: Any,
    ) -> JobType:
        options = {"kw_only": True, "forbid_unknown_fields": True, **options}
        job: Any = super().__new__(cls, name, bases, namespace, **options)
        if any(isinstance(base, JobType) for base in bases):
            for field in job.__struct_fields__:
                if field in ORDER_SETTINGS:
                    continue
                if hasattr(Job, field) or (
                    field in ("handle", "handle_many", "failed") and not job.remote
                ):
                    raise DefinitionError(
                        f"{name}.{field} is annotated, so it would be an argument, "
                        f"but {field} belongs to every job. "
                        "Drop the annotation to set it, or give the argument another name."
                    )
            refuse_typos(job, list(Job.__annotations__))
            job.__jobspec__ = JobSpec(job, abstract=abstract)
        return job  # type: ignore[no-any-return]


# mypy looks at the bases before the metaclass, and would find msgspec's own declaration first.
@dataclass_transform(kw_only_default=True, field_specifiers=(msgspec.field,))
class Job(msgspec.Struct, metaclass=JobType):
    """Annotated fields are the arguments. Define `handle(self, ctx)`.

    You may also define `failed(self, ctx, error)`, `cancelled(self, ctx)` and the classmethod
    `upgrade_args(cls, args)`. A class with `abstract=True` after its bases is only for others to
    extend.
    """

    if TYPE_CHECKING:

        def __init_subclass__(cls, *, abstract: bool = False, **options: Any) -> None: ...

    __jobspec__: ClassVar[JobSpec]

    job_name: ClassVar[str | None] = None  # the class's name; never inherited
    former_names: ClassVar[Sequence[str]] = ()
    queue: ClassVar[str | None] = None  # "default"
    priority: ClassVar[int] = 0
    tags: ClassVar[Sequence[str]] = ()  # may name arguments: "book:{book_id}"
    tries: ClassVar[int | None] = None  # the queue's, else 3; 0 is no bound
    timeout: ClassVar[Duration | None] = None  # the queue's, else 60; 0 is no bound
    backoff: ClassVar[Duration | Sequence[Duration] | None] = None  # (10, 60, 300)
    retry_for: ClassVar[Duration | None] = None
    unique: ClassVar[bool | Literal["until_started"]] = False
    unique_by: ClassVar[Sequence[str] | None] = None
    unique_for: ClassVar[Duration | None] = None
    sequence_by: ClassVar[Sequence[str] | None] = None  # arguments: equal ones run in order
    debounce: ClassVar[Duration | None] = None  # the wait, which each dispatch starts afresh
    debounce_by: ClassVar[Sequence[str] | None] = None  # all arguments
    debounce_max: ClassVar[Duration | None] = None  # the longest wait since the first dispatch
    limits: ClassVar[Sequence[str]] = ()
    limit_by: ClassVar[Sequence[str] | None] = None  # arguments: the key of `per_key` limits
    without_overlapping: ClassVar[bool | Sequence[str]] = False  # for each value of these arguments
    chunk: ClassVar[int | None] = None  # with the classmethod `handle_many(jobs, ctx)`
    chunk_wait: ClassVar[Duration] = 0
    schedule: ClassVar[str | Schedule | None] = None
    middleware: ClassVar[Sequence[Middleware]] = ()
    secret: ClassVar[Sequence[str]] = ()  # arguments to mask wherever they would be shown
    process: ClassVar[bool] = False  # run a plain `def handle` in a child process, not in a thread
    remote: ClassVar[bool] = False  # claimed through `box.remote`, never by a worker

    @classmethod
    def missing(cls, deps: Any) -> str | None:
        """Why this host cannot run the job, such as a missing key. Other hosts then run it."""
        return None
