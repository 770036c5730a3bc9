"""Lays out a profile's card as SVG, and renders it to a 1200x630 PNG."""

from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from postbox.handlers.previews import typeset

if TYPE_CHECKING:
    from jinja2 import Template

MARGIN, TEXT_WIDTH = 80, 1040
SPACE_WIDTH = 0.26
PNG_WIDTH = slice(16, 20)
ONE_LINE_SIZES = (88, 76, 64)
TWO_LINE_SIZE = 56
SUBTITLE_SIZE = 30
CHART_LEFT, CHART_RIGHT, CHART_TOP, CHART_BOTTOM = 600, 1110, 370, 520
THEMES = {
    "youtube": ("YouTube", "subscribers", "#ff6b6b"),
    "instagram": ("Instagram", "followers", "#e98bff"),
}


class Card(msgspec.Struct, frozen=True):
    platform: str
    name: str
    handle: str | None
    followers: int | None
    history: list[tuple[float, int]]
    """(time in days, followers), oldest first."""


def render_png(card: Card) -> bytes:
    """Takes about a tenth of a second of CPU: call it away from the event loop."""
    # With no font, resvg leaves all text out and reports nothing.
    if _measure(typeset.Run(typeset.TEXT_FONT, "MM"), 400) == _measure(
        typeset.Run(typeset.TEXT_FONT, "i"), 400
    ):
        raise LookupError("this host has no Noto Sans font: install fonts-noto-core")
    return _to_png(render_svg(card))


def render_svg(card: Card) -> str:
    platform, unit, accent = THEMES[card.platform]
    name = typeset.printable(card.name) or platform
    right_to_left = typeset.is_right_to_left(name)
    size, texts = _fit_name(name)
    lines = [typeset.runs(text, right_to_left=right_to_left) for text in texts]
    # Fitting goes by an estimate, which is too small for some letters.
    size = min(
        size, int(TEXT_WIDTH / max(1, *(sum(_measure(run, 700) for run in line) for line in lines)))
    )
    handle = (
        typeset.shorten(f"@{typeset.printable(card.handle)}", TEXT_WIDTH / SUBTITLE_SIZE)
        if card.handle
        else ""
    )
    return _template("card").render(
        platform=platform,
        accent=accent,
        right_to_left=right_to_left,
        size=size,
        lines=[_place(line, size, 700, right_to_left) for line in lines],
        handle=_place(typeset.runs(handle), SUBTITLE_SIZE, 400, right_to_left),
        followers="–" if card.followers is None else compact(card.followers),
        unit=unit,
        change=_change(card.history),
        points=_chart_points(card.history),
    )


def compact(count: int) -> str:
    """Three figures, rounded down as YouTube does: 1,239,000 is 1.23M."""
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= max(size, 10_000):
            step = 10 ** (len(str(count)) - 3)
            return f"{count // step * step / size:g}{suffix}"
    return f"{count:,}"


def _fit_name(name: str) -> tuple[int, list[str]]:
    for size in ONE_LINE_SIZES:
        if typeset.width(name) * size <= TEXT_WIDTH:
            return size, [name]
    ems = TEXT_WIDTH / TWO_LINE_SIZE
    first = typeset.wrap(name, ems)[0]
    rest = name.removeprefix(first).strip()
    return TWO_LINE_SIZE, [first, typeset.shorten(rest, ems)] if rest else [first]


def _place(
    runs: list[typeset.Run], size: int, weight: int, from_right: bool
) -> list[tuple[float, typeset.Run]]:
    """Where each run is anchored: at its left end, or at its right end in a line that begins there."""
    ordered = runs[::-1] if from_right else runs
    offsets = accumulate((_measure(run, weight) * size for run in ordered[:-1]), initial=0.0)
    return [
        (round(MARGIN + (TEXT_WIDTH - offset if from_right else offset), 1), run)
        for offset, run in zip(offsets, ordered, strict=False)
    ]


@lru_cache(maxsize=256)
def _measure(run: typeset.Run, weight: int) -> float:
    """A run's true width in ems. An SVG with no size of its own renders as large as its text."""
    if run.text.isspace():
        return SPACE_WIDTH
    png = _to_png(_template("run").render(run=run, weight=weight))
    return int.from_bytes(png[PNG_WIDTH]) / 100


def _to_png(svg: str) -> bytes:
    import resvg_py

    return resvg_py.svg_to_bytes(svg_string=svg)


def _change(history: list[tuple[float, int]]) -> str:
    if len(history) < 2 or history[0][1] <= 0:
        return ""
    (first_day, first), (last_day, last) = history[0], history[-1]
    days = round(last_day - first_day)
    if not days:
        return ""
    growth = (last - first) / first * days / (last_day - first_day)
    return f"{growth:+,.1%} in {days} day{'s' if days > 1 else ''}"


def _chart_points(history: list[tuple[float, int]]) -> list[tuple[float, float]]:
    if len(history) < 2:
        return []
    days, counts = zip(*history, strict=True)
    return list(
        zip(
            _scale(days, CHART_LEFT, CHART_RIGHT),
            _scale(counts, CHART_BOTTOM, CHART_TOP),
            strict=True,
        )
    )


def _scale(values: tuple[float, ...], start: int, end: int) -> list[float]:
    low, span = min(values), max(values) - min(values)
    return [
        round(start + (end - start) * ((value - low) / span if span else 0.5), 1)
        for value in values
    ]


@cache
def _template(name: str) -> "Template":
    from jinja2 import Template

    template: Template = Template(
        Path(__file__).with_name(f"{name}.svg.j2").read_text("utf-8"), autoescape=True
    )
    return template
