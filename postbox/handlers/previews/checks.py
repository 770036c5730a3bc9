"""The doctor's check of this machine's fonts."""

from collections.abc import AsyncIterator

import resvg_py

from postbox.handlers.previews.typeset import CJK_FONT, EMOJI_FONT, TEXT_FONT
from postbox.monitoring.doctor.findings import Finding
from postbox.outbound.deps import Deps

FONTS = {
    "fonts-noto-core": (TEXT_FONT, "A"),
    "fonts-noto-cjk": (CJK_FONT, "語"),
    "fonts-noto-color-emoji": (EMOJI_FONT, "🙂"),
}


async def check(deps: Deps, try_keys: bool) -> AsyncIterator[Finding]:
    # The renderer draws nothing for a family that it cannot find.
    lacking = [
        package for package, (font, text) in FONTS.items() if _draw(font, text) == _draw(font, "")
    ]
    if lacking:
        remedy = f"Run `sudo apt-get install {' '.join(lacking)}`."
        yield Finding("fonts", "warning", "preview images will lack some scripts", remedy)
    else:
        yield Finding("fonts", "ok", "Noto's text, CJK and emoji fonts are installed")


def _draw(font: str, text: str) -> bytes:
    drawing = f'<text y="20" font-size="20" font-family="{font}">{text}</text>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="30">{drawing}</svg>'
    return bytes(resvg_py.svg_to_bytes(svg_string=svg, serif_family=font))
