"""Hands a finished message to the SMTP server."""

from typing import TYPE_CHECKING

from postbox.clients.errors import Permanent, Retryable, Throttled
from postbox.config import Settings

if TYPE_CHECKING:
    from aiohttp import ClientSession

LOGIN_REFUSED = (530, 534, 535)
LOGIN_PROBLEM_WAIT = 900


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
                hostname=settings.host,
                port=settings.port,
                username=settings.username or None,
                password=settings.password or None,
                use_tls=settings.security == "tls",
                start_tls=settings.security == "starttls",
                timeout=20,
            )
        except aiosmtplib.SMTPRecipientsRefused as error:
            raise _sort_reply(error.recipients[0].code, error.recipients[0].message) from None
        except aiosmtplib.SMTPResponseException as error:
            raise _sort_reply(error.code, error.message) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            raise Retryable(f"mail could not be handed to {settings.host}: {error}") from None


def _sort_reply(code: int, message: str) -> Exception:
    if code in LOGIN_REFUSED:
        advice = "check mail.username, mail.password and mail.security"
        return Throttled(f"the SMTP server refuses the login ({code}): {advice}", LOGIN_PROBLEM_WAIT)
    reason = f"the SMTP server answered {code} {message}"
    return Permanent(reason) if code >= 500 else Retryable(reason)
