"""Saying once that a service which is not set up gets no jobs."""

import logging
from functools import cache

log = logging.getLogger(__name__)


@cache
def say_once(service: str, setting: str) -> None:
    log.info(
        "%s is not set up, so nothing is queued for it. Set %s to turn it on.", service, setting
    )
