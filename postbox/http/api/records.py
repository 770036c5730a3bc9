"""Turns the errors of looking up and removing records into answers."""

from collections.abc import Iterator
from contextlib import contextmanager

from postbox.creators.owners import NoSuchRecord, Protected
from postbox.http.routing import Problem


@contextmanager
def as_problems() -> Iterator[None]:
    try:
        yield
    except NoSuchRecord as error:
        raise Problem(404, str(error)) from None
    except Protected as error:
        raise Problem(409, str(error)) from None
