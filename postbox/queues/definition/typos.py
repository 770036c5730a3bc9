"""Finds typos in a job class that Python accepts, and that would show late or never."""

import inspect

from postbox.queues.errors import DefinitionError
from postbox.spelling import nearest

# What other job systems call our settings, where the spelling is too far off to be found.
MEANT = {
    "trys": "tries",
    "max_tries": "tries",
    "max_retries": "tries",
    "max_attempts": "tries",
    "max_exceptions": "tries",
    "retry_backoff": "backoff",
    "retry_delay": "backoff",
    "time_limit": "timeout",
    "rate_limit": "limits",
    "queue_name": "queue",
    "cron": "schedule",
}
PARAMETERS = {"handle": ("self", "ctx"), "failed": ("self", "ctx", "error")}


def refuse_typos(job: type, settings: list[str]) -> None:
    for name, value in vars(job).items():
        if name in PARAMETERS and inspect.isfunction(value):
            try:
                inspect.signature(value, follow_wrapped=False).bind(*PARAMETERS[name])
            except TypeError:
                raise DefinitionError(
                    f"{job.__name__}.{name} must take ({', '.join(PARAMETERS[name])})"
                ) from None
        meant = _is_plain_attribute(job, name) and _setting_like(name, settings)
        if meant:
            raise DefinitionError(
                f"{job.__name__}.{name} is not a setting. Did you mean {meant}? "
                "A constant of your own needs capitals, or a ClassVar annotation."
            )


def _is_plain_attribute(job: type, name: str) -> bool:
    """Not private, inherited, annotated, or a method or property."""
    if name.startswith("_") or any(hasattr(base, name) for base in job.__bases__):
        return False
    return not hasattr(vars(job)[name], "__get__") and name not in inspect.get_annotations(job)


def _setting_like(name: str, settings: list[str]) -> str | None:
    if name in MEANT:
        return MEANT[name]
    return nearest(name, settings, cutoff=0.82)
