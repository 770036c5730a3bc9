"""What every table of config.toml is made of."""

from collections.abc import Collection
from typing import Annotated, Any

import msgspec

Secret = Annotated[str, msgspec.Meta(extra={"secret": True})]
"""Text that is masked in logs."""


class Section(msgspec.Struct, forbid_unknown_fields=True):
    """A table of settings. Each field has a default, and for the docs a `Meta(description=...)`."""

    def __repr__(self) -> str:
        # Fields may hold secrets, and reprs end up in tracebacks.
        return f"{type(self).__name__}(...)"


def given(table: Section, without: Collection[str] = ()) -> dict[str, Any]:
    """The keys of a table that are set."""
    values = msgspec.structs.asdict(table)
    return {key: values[key] for key in values if values[key] is not None and key not in without}
