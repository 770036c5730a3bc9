"""What an outside service's refusal means for the job that met it."""

from collections.abc import Iterator
from contextlib import contextmanager

from postbox import Fail, Hold
from postbox.outbound.errors import Permanent, Throttled


@contextmanager
def holding(limit: str) -> Iterator[None]:
    """Turn a service's refusal into the job's outcome.

    One of all calls holds every job under `limit`. One of this call fails this job.
    """
    try:
        yield
    except Throttled as error:
        raise Hold(limit, error.reason, error.seconds) from None
    except Permanent as error:
        raise Fail(str(error)) from None
