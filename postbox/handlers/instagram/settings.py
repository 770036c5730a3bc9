"""The `[collectors]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Section


class CollectorSettings(Section):
    """The browsers that read Instagram profiles."""

    pace: Annotated[
        float, Meta(ge=0, description="The least time between one collector's jobs, in seconds.")
    ] = 10
    lease: Annotated[
        float, Meta(gt=0, description="Seconds that a collector has to answer or extend a job.")
    ] = 300
    throttled_rest: Annotated[
        float,
        Meta(ge=0, description="Seconds without jobs for a collector that Instagram throttled."),
    ] = 900
    login_rest: Annotated[
        float, Meta(ge=0, description="Seconds without jobs for a collector that met a login wall.")
    ] = 3600
    daily_backlog: Annotated[
        int, Meta(ge=1, description="The most daily scrapes that may be open at once.")
    ] = 50_000
