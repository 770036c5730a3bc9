"""Fills the SVG templates in this folder, and renders them."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Template


def fill(template: str, **values: object) -> str:
    return _template(template).render(values)


def to_png(svg: str) -> bytes:
    import resvg_py  # only the process that renders needs it

    return resvg_py.svg_to_bytes(svg_string=svg)


@cache
def _template(name: str) -> "Template":
    from jinja2 import Template

    source = Path(__file__).with_name(f"{name}.svg.j2").read_text("utf-8")
    template: Template = Template(source, autoescape=True)
    return template
