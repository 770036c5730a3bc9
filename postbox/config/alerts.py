"""The `[alerts]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Secret, Section

Address = Annotated[str, Meta(pattern=r"^[!#-'*+\-./0-9=?A-Z^-~]+@[A-Za-z0-9.-]+\Z")]
Seconds = Annotated[float, Meta(ge=0, le=10**9)]


class AlertSettings(Section):
    """What needs attention on the dashboard, and who is told. Times are in seconds."""

    mail_to: Annotated[
        tuple[Address, ...], Meta(description="Who gets alerts by mail. It needs [mail].")
    ] = ()
    webhook_url: Annotated[Secret, Meta(description="Gets alerts as a POST of JSON.")] = ""
    wait: Annotated[
        Seconds, Meta(description="The longest that a due job should wait. 0: no alert.")
    ] = 300
    waits: Annotated[
        dict[str, Seconds], Meta(description="The same, for single queues by name.")
    ] = {}
    failures: Annotated[
        int,
        Meta(
            ge=0,
            description="Failed runs of one job name in 15 minutes that make a spike. 0: no alert.",
        ),
    ] = 10
    failure_percent: Annotated[
        float,
        Meta(ge=0, le=100, description="They must also be this share of its runs in that time."),
    ] = 10
    every: Annotated[float, Meta(gt=0, le=86_400, description="Time between two checks.")] = 30
    repeat: Annotated[
        float, Meta(ge=1, le=10**9, description="Time before the same alert is sent again.")
    ] = 3600

    def __post_init__(self) -> None:
        if self.webhook_url and not self.webhook_url.startswith(("http://", "https://")):
            raise ValueError("alerts.webhook_url must start with http:// or https://")
