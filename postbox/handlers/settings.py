"""The `[creators]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Section


class CreatorSettings(Section):
    """The built-in tracking of creators."""

    enabled: Annotated[
        bool,
        Meta(
            description="false: a plain job system, with no built-in job, table, command or page."
        ),
    ] = True
