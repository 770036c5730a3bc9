"""Lays out a profile's card as SVG, and renders it to a 1200x630 PNG."""

from itertools import accumulate

import msgspec

from postbox.handlers import platforms
from postbox.handlers.previews import svg, typeset
from postbox.handlers.previews.typeset import BOLD, REGULAR

MARGIN = 80
TEXT_WIDTH = 1040
ONE_LINE_SIZES = (88, 76, 64)
TWO_LINE_SIZE = 56
SUBTITLE_SIZE = 30
CHART_LEFT = 600
CHART_RIGHT = 1110
CHART_TOP = 370
CHART_BOTTOM = 520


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
    if typeset.width("MM", REGULAR) == typeset.width("i", REGULAR):
        raise LookupError("this host has no Noto Sans font: install fonts-noto-core")
    return svg.to_png(render_svg(card))


def render_svg(card: Card) -> str:
    platform = platforms.get(card.platform)
    name = typeset.printable(card.name) or platform.title
    right_to_left = typeset.is_right_to_left(name)
    size, texts = _fit_name(name)
    lines = [typeset.runs(text, right_to_left=right_to_left) for text in texts]
    handle = f"@{typeset.printable(card.handle)}" if card.handle else ""
    if handle:
        handle = typeset.shorten(handle, TEXT_WIDTH / SUBTITLE_SIZE, REGULAR)
    return svg.fill(
        "card",
        platform=platform.title,
        accent=platform.color,
        right_to_left=right_to_left,
        size=size,
        lines=[_place(line, size, BOLD, right_to_left) for line in lines],
        handle=_place(typeset.runs(handle), SUBTITLE_SIZE, REGULAR, right_to_left),
        followers="–" if card.followers is None else compact(card.followers),
        unit=platform.followers_word,
        change=_change(card.history),
        points=_chart_points(card.history),
    )


def compact(count: int) -> str:
    """Three figures, rounded down: 1,239,000 is 1.23M."""
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= max(size, 10_000):
            step = 10 ** (len(str(count)) - 3)
            return f"{count // step * step / size:g}{suffix}"
    return f"{count:,}"


def _fit_name(name: str) -> tuple[int, list[str]]:
    """The font size for a name, and its one or two lines."""
    name_ems = typeset.width(name, BOLD)
    for size in ONE_LINE_SIZES:
        if name_ems * size <= TEXT_WIDTH:
            return size, [name]
    line_ems = TEXT_WIDTH / TWO_LINE_SIZE
    first = typeset.first_line(name, line_ems, BOLD)
    rest = name.removeprefix(first).strip()
    if not rest:
        return TWO_LINE_SIZE, [first]
    return TWO_LINE_SIZE, [first, typeset.shorten(rest, line_ems, BOLD)]


def _place(
    runs: list[typeset.Run], size: int, weight: int, from_right: bool
) -> list[tuple[float, typeset.Run]]:
    """Each run with the x of its anchor: its left end, or its right end if `from_right`."""
    ordered = runs[::-1] if from_right else runs
    widths = (typeset.measure(run, weight) * size for run in ordered[:-1])
    placed = []
    for run, offset in zip(ordered, accumulate(widths, initial=0.0), strict=False):
        x = MARGIN + (TEXT_WIDTH - offset if from_right else offset)
        placed.append((round(x, 1), run))
    return placed


def _change(history: list[tuple[float, int]]) -> str:
    if len(history) < 2 or history[0][1] <= 0:
        return ""
    first_day, first = history[0]
    last_day, last = history[-1]
    days = round(last_day - first_day)
    if not days:
        return ""
    growth = (last - first) / first * days / (last_day - first_day)
    return f"{growth:+,.1%} in {days} day{'s' if days > 1 else ''}"


def _chart_points(history: list[tuple[float, int]]) -> list[tuple[float, float]]:
    if len(history) < 2:
        return []
    days, counts = zip(*history, strict=True)
    xs = _scale(days, CHART_LEFT, CHART_RIGHT)
    ys = _scale(counts, CHART_BOTTOM, CHART_TOP)
    return list(zip(xs, ys, strict=True))


def _scale(values: tuple[float, ...], start: int, end: int) -> list[float]:
    low = min(values)
    span = max(values) - low
    return [
        round(start + (end - start) * ((value - low) / span if span else 0.5), 1)
        for value in values
    ]
