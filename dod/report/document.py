"""Sections as HTML that needs no network: a whole file, or a fragment for a notebook."""

import base64
import hashlib
from collections.abc import Mapping, Sequence

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dod.report.assets import DRAWING, PLOTLY, STATIC, STYLE
from dod.report.parts import Section

_templates = Environment(
    loader=FileSystemLoader(STATIC), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def document(
    title: str, about: str, chapters: Mapping[str, Sequence[Section]], findings: Sequence[str] = ()
) -> str:
    """Chapters are by title; those with a title can be folded away."""
    plotly, drawing, css = (path.read_text(encoding="utf-8") for path in (PLOTLY, DRAWING, STYLE))
    drawing += "\ndrawEmbedded();\n"
    return _templates.get_template("report.html").render(
        title=title,
        about=about,
        findings=findings,
        chapters=chapters,
        css=css,
        plotly=plotly,
        drawing=drawing,
        scripts=" ".join(map(_allowed, (plotly, drawing))),
    )


def fragment(title: str, section: Section) -> str:
    """Words and tables alone, in the notebook's own style."""
    return _templates.get_template("notebook.html").render(title=title, section=section)


def _allowed(script: str) -> str:
    """The entry of a Content-Security-Policy that lets exactly this script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode('utf-8')).digest()).decode('ascii')}'"
