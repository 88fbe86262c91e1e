"""The files that a browser needs to show sections. The report holds copies, and the page is served them."""

from importlib.metadata import distribution
from pathlib import Path

STATIC = Path(__file__).with_name("static")
DRAWING, STYLE = STATIC / "charts.js", STATIC / "sections.css"
PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
