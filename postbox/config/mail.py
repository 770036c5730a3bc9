"""The `[mail]` table."""

from ipaddress import ip_address
from typing import Annotated, Literal

from msgspec import Meta

from postbox.config.section import Secret, Section


class MailSettings(Section):
    """The SMTP server, for alerts and for the apps' mail."""

    host: Annotated[str, Meta(description="The SMTP server. Empty: no mail is queued.")] = ""
    port: Annotated[
        int, Meta(ge=1, le=65_535, description="Usually 587 for starttls and 465 for tls.")
    ] = 587
    security: Annotated[
        Literal["starttls", "tls", "none"],
        Meta(description="starttls and tls never fall back to plain text."),
    ] = "starttls"
    username: Annotated[str, Meta(description="Empty: no login.")] = ""
    password: Annotated[Secret, Meta(description="Never sent without TLS, except to loopback.")] = (
        ""
    )
    sender: Annotated[
        str, Meta(pattern=r"^[^\s@<>]+@[^\s@<>]+\Z", description="The From address.")
    ] = "postbox@localhost"

    def __post_init__(self) -> None:
        if self.password and self.security == "none" and self.host and not _is_loopback(self.host):
            raise ValueError(
                'mail.password would travel in plain text: set mail.security to "starttls" or "tls"'
            )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
