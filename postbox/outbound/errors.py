"""The three ways in which a call to an outside service goes wrong.

Messages never hold a key or a password.
"""


class ClientError(Exception):
    """A call to an outside service did not succeed."""


class Retryable(ClientError):
    """A passing fault, such as a timeout or a 5xx: the same call may work later."""


class Throttled(ClientError):
    """The service refuses every call for `seconds`, or with None until its daily quota resets."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.seconds = seconds


class Permanent(ClientError):
    """The service refuses this call, and would do so again."""
