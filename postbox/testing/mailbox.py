"""A real SMTP server on loopback that keeps what it receives."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ssl import SSLContext
from typing import Any

from aiosmtpd.smtp import SMTP, Envelope, Session

GMAIL_QUOTA = (
    "550-5.4.5 Daily user sending limit exceeded. For more information on Gmail\r\n"
    "550 5.4.5 sending limits, see the help pages. a1-20020a05 - gsmtp"
)


class Mailbox:
    """Received bytes gather in `messages`. Replies put in `refusals` answer the next recipients."""

    def __init__(self) -> None:
        self.port = 0
        self.messages: list[bytes] = []
        self.recipients: list[str] = []
        self.refusals: list[str] = []
        self.quota: int | None = None  # past so many messages, the answer is `over_quota`
        self.over_quota = GMAIL_QUOTA

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if self.quota is not None and len(self.messages) >= self.quota:
            return self.over_quota
        self.messages.append(envelope.original_content or b"")
        self.recipients.extend(envelope.rcpt_tos)
        return "250 OK"


@asynccontextmanager
async def serve_mailbox(
    implicit_tls: SSLContext | None = None, **smtp_options: Any
) -> AsyncIterator[Mailbox]:
    mailbox = Mailbox()
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(mailbox, hostname="localhost", enable_SMTPUTF8=True, **smtp_options),
        "127.0.0.1",
        0,
        ssl=implicit_tls,
    )
    mailbox.port = server.sockets[0].getsockname()[1]
    try:
        yield mailbox
    finally:
        server.close()
