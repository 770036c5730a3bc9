"""What every table of config.toml is made of."""

from typing import Annotated

import msgspec

Secret = Annotated[str, msgspec.Meta(extra={"secret": True})]
"""Text that is masked in logs."""


class Section(msgspec.Struct, forbid_unknown_fields=True):
    """A table of settings. Each field has a default and a `Meta(description=...)`, from which the docs are made."""

    def __repr__(self) -> str:
        # Fields may hold secrets, and reprs end up in tracebacks.
        return f"{type(self).__name__}(...)"
