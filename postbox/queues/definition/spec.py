"""A job class's settings, checked and in the form that the engine uses."""

from __future__ import annotations

import inspect
import math
import string
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from postbox.queues.definition.checks import check_int, check_name, check_names, unknown
from postbox.queues.definition.storable import decode_other, encode_other, refuse_unstorable_fields
from postbox.queues.errors import DefinitionError, to_seconds
from postbox.queues.options import QueueDefaults, Schedule

FALLBACK = QueueDefaults(tries=3, timeout=60, backoff=(10, 60, 300))
ORDER_SETTINGS = ("sequence_by", "debounce", "debounce_by", "debounce_max")
"""A job may use these names for arguments or methods instead."""


class Policy(NamedTuple):
    """How a job is retried and timed on one queue. Zero tries or timeout is no bound."""

    tries: int
    timeout: float
    backoff: tuple[float, ...]


class Misfit(Exception):
    """Stored arguments do not fit their job's class."""

    def __init__(self, message: str, *, may_be_newer: bool) -> None:
        super().__init__(message)
        self.may_be_newer = may_be_newer
        """They would fit but for further fields, which a later release may have added."""


def _placeholders_in(tag: str) -> list[str]:
    return [name for _, name, _, _ in string.Formatter().parse(tag) if name is not None]


class JobSpec:
    def __init__(self, cls: Any, *, abstract: bool = False) -> None:
        self.abstract = abstract
        self.cls = cls
        self.owner = cls  # of a hook, the job that failed or was cancelled
        self.name = check_name(vars(cls).get("job_name") or cls.__name__, "A job's name")
        self.former_names = check_names(
            vars(cls).get("former_names", ()), self._its("former_names")
        )
        self.queue = check_name("default" if cls.queue is None else cls.queue, self._its("queue"))
        self.priority = check_int(cls.priority, self._its("priority"))
        self.retry_for = self._seconds("retry_for")
        self.unique_for = self._seconds("unique_for")
        self.chunk = 1 if cls.chunk is None else check_int(cls.chunk, self._its("chunk"), 1)
        self.chunk_wait = self._seconds("chunk_wait") or 0
        self.secret = self._fields("secret", cls.secret)
        self.tags = check_names(cls.tags, self._its("tags"))
        named = [name for tag in self.tags for name in _placeholders_in(tag)]
        self.tag_fields = self._fields("tags", named)
        if shown := set(self.secret).intersection(self.tag_fields):
            raise DefinitionError(
                f"{self._its('tags')} would show the secret argument {min(shown)}"
            )
        self.schedule = Schedule(cls.schedule) if isinstance(cls.schedule, str) else cls.schedule
        self.limits = check_names(cls.limits, self._its("limits"))
        self.overlap_limit = f"{self.name}:overlap" if cls.without_overlapping else None
        if self.overlap_limit:
            self.limits += (self.overlap_limit,)
        self.keys = self._unique_key() | self._limit_key() | self._turn_key()
        self.policy()
        self._check_handler()
        refuse_unstorable_fields(cls)

    @cached_property
    def decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self.cls, dec_hook=decode_other)

    @property
    def runnable(self) -> bool:
        """False for a base class that other jobs extend."""
        has_handler = hasattr(self.cls, "handle_many" if self.cls.chunk else "handle")
        return not self.abstract and (self.cls.remote or has_handler)

    @property
    def route(self) -> dict[str, Any]:
        """All that the database needs to queue this job."""
        return {"name": self.name, "queue": self.queue, "priority": self.priority, **self.keys}

    @property
    def hooks(self) -> list[str]:
        """The states in which a job of this class queues its method of the same name."""
        hooks = ["failed"] if callable(getattr(self.cls, "failed", None)) else []
        cancelled = inspect.getattr_static(self.cls, "cancelled", None)
        if inspect.isfunction(cancelled) and len(inspect.signature(cancelled).parameters) == 2:
            hooks.append("cancelled")
        return hooks

    @cached_property
    def record(self) -> dict[str, Any]:
        """Its row of postbox.kinds, for those who do not have the class."""
        fields = msgspec.structs.fields(self.cls)
        defaults = {
            field.encode_name: field.default
            for field in fields
            if field.default is not msgspec.NODEFAULT
        }
        empty = [field for field in fields if field.default_factory in (list, dict, set)]
        defaults |= {field.encode_name: field.default_factory() for field in empty}
        defaults = {name: value for name, value in defaults.items() if value is not msgspec.UNSET}
        tags = [tag for tag in self.tags if "{" not in tag]
        secret = [field.encode_name for field in fields if field.name in self.secret]
        return {
            "name": self.name,
            "route": self.route | ({"tags": tags} if tags else {}),
            "defaults": msgspec.to_builtins(defaults, enc_hook=encode_other),
            "limits": self.limits,
            "hooks": self.hooks,
            "remote": self.cls.remote,
            "secret": secret or (("job",) if self.owner.__jobspec__.secret else ()),
        }

    def decode(self, line: str) -> Any:
        """A job from its stored arguments, which an earlier release may have written."""
        try:
            return self.decoder.decode(line)
        except Exception:  # a class's __post_init__ may raise anything
            args = None
        try:
            args = self._upgraded(msgspec.json.decode(line))
            return self.decoder.decode(msgspec.json.encode(args))
        except Exception as error:
            # Any other error's text may quote the arguments.
            is_safe = isinstance(error, msgspec.MsgspecError) and not self.secret
            cause = error if is_safe else type(error).__name__
            message = f"its arguments do not fit {self.name}: {cause}"
            raise Misfit(message, may_be_newer=self._fits_but_for_extras(args)) from None

    def policy(self, *defaults: QueueDefaults) -> Policy:
        """The job's own values, else those of the first of `defaults` that has one."""

        def first(setting: str) -> Any:
            values = (getattr(source, setting) for source in (self.cls, *defaults, FALLBACK))
            return next(value for value in values if value is not None)

        steps = first("backoff")
        steps = steps if isinstance(steps, list | tuple) and steps else (steps,)
        return Policy(
            check_int(first("tries"), self._its("tries"), 0),
            to_seconds(first("timeout"), self._its("timeout")),
            tuple(to_seconds(step, self._its("backoff")) for step in steps),
        )

    def _upgraded(self, args: dict[str, Any]) -> Any:
        if self.owner is not self.cls:  # a hook carries its job
            return args | {"job": self.owner.__jobspec__._upgraded(args["job"])}
        upgrade = getattr(self.cls, "upgrade_args", None)
        return upgrade(args) if callable(upgrade) else args

    def _without_extras(self, args: dict[str, Any]) -> dict[str, Any]:
        if self.owner is not self.cls:
            return args | {"job": self.owner.__jobspec__._without_extras(args["job"])}
        return {name: args[name] for name in self.cls.__struct_encode_fields__ if name in args}

    def _fits_but_for_extras(self, args: Any) -> bool:
        try:
            self.decoder.decode(msgspec.json.encode(self._without_extras(args)))
        except Exception:
            return False
        return True

    def _unique_key(self) -> dict[str, Any]:
        cls = self.cls
        if cls.unique not in (True, False, "until_started"):
            raise DefinitionError(
                f"{self._its('unique')} must be True, False or 'until_started', not {cls.unique!r}"
            )
        if not cls.unique:
            if cls.unique_by is not None or cls.unique_for is not None:
                raise DefinitionError(
                    f"{self.name} sets unique_by or unique_for, so it needs unique = True"
                )
            return {}
        fields = cls.__struct_fields__
        if cls.unique_by is not None:
            fields = self._fields("unique_by", cls.unique_by)
        frees_key = cls.unique == "until_started"
        return {
            "unique_ignores": self._others(fields),
            "unique_for": self.unique_for,
            "frees_key": frees_key,
        }

    def _limit_key(self) -> dict[str, Any]:
        cls = self.cls
        keys = set() if cls.limit_by is None else {self._fields("limit_by", cls.limit_by)}
        if not isinstance(cls.without_overlapping, bool):
            keys.add(self._fields("without_overlapping", cls.without_overlapping))
        if len(keys) > 1:
            raise DefinitionError(
                f"{self.name} has one key, so limit_by and without_overlapping must be the same"
            )
        return {"limit_ignores": self._others(keys.pop())} if keys else {}

    def _turn_key(self) -> dict[str, Any]:
        sequence_by = self._order_setting("sequence_by")
        debounce_by = self._order_setting("debounce_by")
        waits = self._debounce_waits()
        keys = set()
        if sequence_by is not None:
            keys.add(frozenset(self._fields("sequence_by", sequence_by)))
        if waits:
            fields = self.cls.__struct_fields__ if debounce_by is None else debounce_by
            keys.add(frozenset(self._fields("debounce_by", fields)))
        if len(keys) > 1:
            raise DefinitionError(
                f"{self.name} stands in one line, so sequence_by and debounce_by must be the same"
            )
        if not keys:
            return {}
        ignored = self._others([*keys.pop()])
        return {"turn_ignores": ignored, "in_sequence": sequence_by is not None, **waits}

    def _debounce_waits(self) -> dict[str, float]:
        waits = {
            setting: to_seconds(self._order_setting(setting), self._its(setting))
            for setting in ("debounce", "debounce_max")
            if self._order_setting(setting) is not None
        }
        if "debounce" not in waits:
            if waits or self._order_setting("debounce_by") is not None:
                raise DefinitionError(
                    f"{self.name} sets debounce_by or debounce_max, so it needs debounce"
                )
        elif self.cls.unique:
            raise DefinitionError(
                f"{self.name} cannot set both unique, which keeps the first dispatch, "
                "and debounce, which keeps the last"
            )
        elif waits.get("debounce_max", math.inf) < waits["debounce"]:
            raise DefinitionError(f"{self._its('debounce_max')} must be at least its debounce")
        return waits

    def _order_setting(self, setting: str) -> Any:
        """None where the name is that of an argument, a method or a property."""
        value = inspect.getattr_static(self.cls, setting)
        return None if hasattr(value, "__get__") else value

    def _check_handler(self) -> None:
        cls = self.cls
        if cls.chunk:
            handler = getattr(cls, "handle_many", None)
            is_mismatched = handler is None and hasattr(cls, "handle")
        else:
            handler = getattr(cls, "handle", None)
            is_mismatched = hasattr(cls, "handle_many")
        if is_mismatched:
            raise DefinitionError(
                f"{self.name} needs both chunk and the classmethod handle_many, or neither"
            )
        if cls.process and inspect.iscoroutinefunction(handler):
            raise DefinitionError(
                f"{self.name} sets process = True, so its handler must be a plain def"
            )
        if self.schedule:
            try:
                self.schedule.next_after(datetime.now(UTC))
            except DefinitionError as error:
                raise DefinitionError(f"{self._its('schedule')}: {error}") from None

    def _its(self, setting: str) -> str:
        return f"{self.cls.__name__}.{setting}"

    def _seconds(self, setting: str) -> float | None:
        value = getattr(self.cls, setting)
        return None if value is None else to_seconds(value, self._its(setting))

    def _fields(self, setting: str, names: Sequence[str]) -> tuple[str, ...]:
        fields = check_names(names, self._its(setting))
        for field in fields:
            if field not in self.cls.__struct_fields__:
                raise DefinitionError(
                    f"{self._its(setting)}: "
                    f"{unknown('argument', field, self.cls.__struct_fields__)}"
                )
        return fields

    def _others(self, fields: Sequence[str]) -> list[str]:
        stored_as = zip(self.cls.__struct_fields__, self.cls.__struct_encode_fields__, strict=True)
        return [stored for field, stored in stored_as if field not in fields]
