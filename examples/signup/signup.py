"""What follows a registration."""

import os
import smtplib
from email.message import EmailMessage

from postbox import Context, Job


class SendWelcomeEmail(Job):
    name: str
    email: str

    queue = "emails"
    tries = 3
    timeout = 60
    backoff = 30

    def handle(self, ctx: Context) -> None:  # not async, so it runs in a thread
        message = EmailMessage()
        message["From"] = "hello@example.com"
        message["To"] = self.email
        message["Subject"] = f"Welcome, {self.name}"
        message.set_content("Your account is ready.")
        with smtplib.SMTP(
            "127.0.0.1", int(os.environ.get("SMTP_PORT", 1025)), "localhost", timeout=30
        ) as server:
            server.send_message(message)

    def failed(self, ctx: Context, error: str) -> None:
        ctx.log.error("no welcome for %s: %s", self.name, error)


class SyncUserToExternalCRM(Job):
    user_id: int

    async def handle(self, ctx: Context) -> None:
        ctx.log.info("user %s would go to the CRM now", self.user_id)
