"""The owners' key in `[mail]`."""

from typing import Annotated

from msgspec import Meta

from postbox.config.mail import MailSettings


class OwnerMailSettings(MailSettings):
    """The key that owners' notifications add to [mail]."""

    per_hour: Annotated[
        int,
        Meta(
            ge=1, description="Mails to one owner in an hour. The rest are gathered into a digest."
        ),
    ] = 10
