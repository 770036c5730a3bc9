"""What an outside service's refusal means for the job that met it."""

from collections.abc import Iterator
from contextlib import contextmanager

from postbox import Fail, Hold
from postbox.outbound.errors import Permanent, Throttled


@contextmanager
def holding(limit: str) -> Iterator[None]:
    """A service that refuses everyone holds all jobs under `limit`. One that refuses this call fails this job."""
    try:
        yield
    except Throttled as error:
        raise Hold(limit, error.reason, error.seconds) from None
    except Permanent as error:
        raise Fail(str(error)) from None
