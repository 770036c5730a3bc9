"""The `[collectors]` table, and the collectors' keys in `[alerts]`."""

from typing import Annotated

from msgspec import Meta

from postbox.config.alerts import AlertSettings, Seconds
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


class CollectorAlertSettings(AlertSettings):
    """The keys that collectors add to [alerts]."""

    collector_silence: Annotated[
        Seconds, Meta(description="The longest that a collector should stay away. 0: no alert.")
    ] = 1800
    collector_failures: Annotated[
        int,
        Meta(
            ge=0,
            le=20,
            description="A collector's failures in a row, or unreadable pages in its last 20. "
            "0: no alert.",
        ),
    ] = 5
