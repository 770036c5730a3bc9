"""Checks of the outside services, and of this machine's fonts."""

from collections.abc import AsyncIterator
from urllib.parse import urlsplit

import aiohttp

from postbox.config.mail import MailSettings
from postbox.handlers.ai import tasks
from postbox.handlers.ai.client import Gemini
from postbox.handlers.ai.jobs.asking import send
from postbox.handlers.ai.prompts import Prompt
from postbox.handlers.previews.typeset import CJK_FONT, EMOJI_FONT, TEXT_FONT
from postbox.handlers.youtube.client.api import YouTubeApi
from postbox.monitoring.doctor.findings import Finding
from postbox.outbound.deps import Deps
from postbox.outbound.errors import ClientError
from postbox.outbound.smtp import connection_options

PATIENCE = 10
_FONTS = {
    "fonts-noto-core": (TEXT_FONT, "A"),
    "fonts-noto-cjk": (CJK_FONT, "語"),
    "fonts-noto-color-emoji": (EMOJI_FONT, "🙂"),
}


async def check_services(deps: Deps, *, try_keys: bool) -> AsyncIterator[Finding]:
    yield await _check_public_url(deps)
    if not deps.settings.creators.enabled:
        return
    for name, key in (
        ("YouTube", deps.settings.youtube.api_key),
        ("Gemini", deps.settings.gemini.api_key),
    ):
        check, variable = f"{name} key", f"{name.upper()}_API_KEY"
        if not key:
            yield Finding(
                check, "warning", "none is set, so the jobs that need it wait", f"Set {variable}."
            )
        elif not try_keys:
            yield Finding(check, "ok", "set; --try-keys tries it")
        else:
            try:
                await _try_key(deps, name)
                yield Finding(check, "ok", "accepted")
            except ClientError as error:
                yield Finding(
                    check,
                    "error",
                    str(error),
                    f"Check {variable}, and that its project may use the API.",
                )
    yield await _check_smtp(deps.settings.mail)
    yield _check_fonts()


async def _try_key(deps: Deps, service: str) -> None:
    if service == "YouTube":
        await deps.client(YouTubeApi).channel_with_handle("youtube")
        return
    # Each task has its own schema, and Gemini may reject any one of them.
    translation = tasks.translation(deps.settings.gemini.languages)
    for task in (tasks.DETECTION, tasks.QUALITY, translation, tasks.MERGING):
        await send(deps.client(Gemini), Prompt(task, {}))


async def _check_public_url(deps: Deps) -> Finding:
    url = deps.settings.http.public_url.rstrip("/")
    if not url:
        return Finding("public URL", "off", "http.public_url is empty, so no WebSub pushes arrive")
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
    import aiosmtplib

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


def _check_fonts() -> Finding:
    # The renderer draws nothing for a family that it cannot find.
    if lacking := [
        package for package, (font, text) in _FONTS.items() if _draw(font, text) == _draw(font, "")
    ]:
        remedy = f"Run `sudo apt-get install {' '.join(lacking)}`."
        return Finding("fonts", "warning", "preview images will lack some scripts", remedy)
    return Finding("fonts", "ok", "Noto's text, CJK and emoji fonts are installed")


def _draw(font: str, text: str) -> bytes:
    import resvg_py

    drawing = f'<text y="20" font-size="20" font-family="{font}">{text}</text>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="30">{drawing}</svg>'
    return bytes(resvg_py.svg_to_bytes(svg_string=svg, serif_family=font))
