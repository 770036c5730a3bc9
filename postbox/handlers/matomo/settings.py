"""The `[matomo]` table."""

from typing import Annotated

from msgspec import Meta

from postbox.config.section import Secret, Section


class MatomoSettings(Section):
    """Page views and events, sent from the server to Matomo."""

    url: Annotated[
        str, Meta(description="Matomo's address, without /matomo.php. Empty: nothing is tracked.")
    ] = ""
    site_id: Annotated[int, Meta(ge=1, description="The site's id in Matomo.")] = 1
    token: Annotated[
        Secret,
        Meta(
            description="A token with write access. "
            "Matomo needs it for hits that are over a day old."
        ),
    ] = ""
