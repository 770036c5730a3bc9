"""The `[http]` table."""

import re
from ipaddress import ip_network
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from postbox.config.section import Section

PATH_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)


class HttpSettings(Section):
    """The API, the dashboard and the apps' routes."""

    host: Annotated[
        str, Meta(min_length=1, description="The address to listen on. 0.0.0.0 is every one.")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535, description="0 takes any free port.")] = 8080
    public_url: Annotated[
        str,
        Meta(
            description="Where others reach Postbox; it may have a path. Empty: "
            "no service can call back."
        ),
    ] = ""
    trusted_proxies: Annotated[
        tuple[str, ...],
        Meta(description="Addresses or networks whose X-Forwarded-* headers are believed."),
    ] = ()
    body_timeout: Annotated[
        float,
        Meta(
            gt=0,
            description="A request body is refused when it brings under "
            "64 KiB in this many seconds.",
        ),
    ] = 10
    sign_in_hours: Annotated[
        float, Meta(gt=0, le=8784, description="How long a dashboard sign-in lasts.")
    ] = 168
    audit_days: Annotated[
        float, Meta(gt=0, le=36_500, description="How long the audit trail keeps an entry.")
    ] = 365

    def __post_init__(self) -> None:
        if self.public_url and not (
            re.fullmatch(r"https?://[^/?#@\s]+[^?#\s]*", self.public_url)
            and PATH_PREFIX.fullmatch(self.prefix)
        ):
            raise ValueError(
                "http.public_url must look like https://example.com or https://example.com/postbox"
            )
        for proxy in self.trusted_proxies:
            try:
                ip_network(proxy)
            except ValueError:
                raise ValueError(
                    f"http.trusted_proxies: {proxy} is not like 10.0.0.1 or 10.0.0.0/8"
                ) from None

    @property
    def base_url(self) -> str:
        """Where links point, with no slash at the end."""
        return self.public_url.rstrip("/") or self.local_url(self.port)

    def local_url(self, port: int) -> str:
        """Where this machine reaches the service."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    @property
    def prefix(self) -> str:
        """The public URL's path, with no slash at the end."""
        return urlsplit(self.public_url).path.rstrip("/")
