"""Hands a finished message to the SMTP server."""

import re
from typing import TYPE_CHECKING, Any

from postbox.config import Settings
from postbox.config.mail import MailSettings
from postbox.outbound.errors import Permanent, Retryable, Throttled

if TYPE_CHECKING:
    from aiohttp import ClientSession

LOGIN_REFUSED = (530, 534, 535)
LOGIN_PROBLEM_WAIT = 900
QUOTA_WAIT = 900  # providers count the last 24 hours, so room comes back bit by bit
RATE_WAIT = 10

# No reply code stands for a sender's quota, so it is known by the words that providers use.
SENDER_QUOTA = re.compile(
    r"^[45]\.4\.5\b|SubmissionQuotaExceeded|too many login attempts"
    r"|\b(send|sending|sender|relay|daily|hourly)\b[a-z -]{1,30}(limit|quota)",
    re.IGNORECASE,
)
SENDER_RATE = re.compile("sending rate exceeded", re.IGNORECASE)
# Enhanced status codes for a recipient's mailbox that is busy or full, and for a message's size.
ABOUT_ONE_MAIL = re.compile(r"[45]\.(2\.[123]|3\.4)\b")
ADDRESS = re.compile(r"\S+@\S+")


class Smtp:
    def __init__(self, session: "ClientSession", settings: Settings) -> None:
        self._settings = settings.mail

    async def send(self, recipient: str, message: bytes) -> None:
        import aiosmtplib

        settings = self._settings
        try:
            await aiosmtplib.send(
                message,
                sender=settings.sender,
                recipients=[recipient],
                mail_options=[] if message.isascii() else ["SMTPUTF8", "BODY=8BITMIME"],
                timeout=20,
                **connection_options(settings),
            )
        except aiosmtplib.SMTPRecipientsRefused as error:
            raise _sort_reply(error.recipients[0].code, error.recipients[0].message) from None
        except aiosmtplib.SMTPResponseException as error:
            raise _sort_reply(error.code, error.message) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            raise Retryable(f"mail could not be handed to {settings.host}: {error}") from None


def connection_options(mail: MailSettings) -> dict[str, Any]:
    """The settings, in aiosmtplib's words."""
    return {
        "hostname": mail.host,
        "port": mail.port,
        "username": mail.username or None,
        "password": mail.password or None,
        "use_tls": mail.security == "tls",
        "start_tls": mail.security == "starttls",
    }


def _sort_reply(code: int, message: str) -> Exception:
    if code in LOGIN_REFUSED:
        advice = "check mail.username, mail.password and mail.security"
        return Throttled(
            f"the SMTP server refuses the login ({code}): {advice}", LOGIN_PROBLEM_WAIT
        )
    reason = f"the SMTP server answered {code} {' '.join(message.split())}"
    if wait := _wait_for_limit(message):
        return Throttled(f"a sending limit is reached: {reason}", wait)
    return Permanent(reason) if code >= 500 else Retryable(reason)


def _wait_for_limit(message: str) -> int | None:
    """Seconds for which to hold all mail, if the reply says that the account has sent too much."""
    words = ADDRESS.sub("", message)
    if ABOUT_ONE_MAIL.match(words):
        return None
    if SENDER_RATE.search(words):
        return RATE_WAIT
    return QUOTA_WAIT if SENDER_QUOTA.search(words) else None
