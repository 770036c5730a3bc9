"""Checks of the outside services, and the apps' own checks."""

from collections.abc import AsyncIterator
from urllib.parse import urlsplit

import aiohttp
import aiosmtplib

from postbox.config.mail import MailSettings
from postbox.config.modules import resolve
from postbox.monitoring.doctor.findings import Finding
from postbox.outbound.deps import Deps
from postbox.outbound.smtp import connection_options

PATIENCE = 10


async def check_services(deps: Deps, *, try_keys: bool) -> AsyncIterator[Finding]:
    yield await _check_public_url(deps)
    yield await _check_smtp(deps.settings.mail)
    for app in deps.settings.installed:
        for check in app.checks:
            async for finding in resolve(check, "check")(deps, try_keys):
                yield finding


async def _check_public_url(deps: Deps) -> Finding:
    url = deps.settings.http.public_url.rstrip("/")
    if not url:
        return Finding("public URL", "off", "http.public_url is empty, so no service can call back")
    remedy = "Start `postbox serve`, and make your proxy pass that address on to it."
    try:
        async with deps.session.get(
            f"{url}/healthz", allow_redirects=False, timeout=aiohttp.ClientTimeout(PATIENCE)
        ) as response:
            if response.status != 200 or await response.content.read(100) != b'{"status":"ok"}':
                return Finding(
                    "public URL",
                    "error",
                    f"{url} answers {response.status}, not as Postbox does",
                    remedy,
                )
    except (aiohttp.ClientError, TimeoutError) as error:
        return Finding(
            "public URL", "error", f"{url} does not answer: {str(error) or 'timed out'}", remedy
        )
    if urlsplit(url).scheme != "https":
        return Finding(
            "public URL", "warning", f"{url} answers, but tokens travel in plain text", "Use https."
        )
    return Finding("public URL", "ok", f"{url} answers")


async def _check_smtp(mail: MailSettings) -> Finding:
    if not mail.host:
        return Finding("SMTP", "off", "mail.host is empty, so no mail is sent")
    try:
        async with aiosmtplib.SMTP(timeout=PATIENCE, **connection_options(mail)) as server:
            await server.noop()
    except aiosmtplib.SMTPAuthenticationError:
        return Finding(
            "SMTP",
            "error",
            f"{mail.host} refuses the login",
            "Check mail.username and mail.password.",
        )
    except (aiosmtplib.SMTPException, OSError) as error:
        return Finding("SMTP", "error", str(error), "Check mail.host, mail.port and mail.security.")
    return Finding("SMTP", "ok", f"{mail.host} answers")
