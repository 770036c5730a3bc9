"""What every kind of file is read into."""

from collections.abc import Sequence
from typing import NamedTuple


class Row(NamedTuple):
    number: int
    text: str
    cells: list[str]
    hyperlinks: Sequence[tuple[int, str]] = ()  # a cell's index, and the URL behind its text


class ImportRefused(ValueError):
    """Nothing can be imported from this input; the message says why."""
