"""The web page's files. All of them come from this package, `dod.report` and the installed Plotly."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from dod.errors import NotFoundError
from dod.report.assets import DRAWING, PLOTLY, STYLE

router = APIRouter(include_in_schema=False)

PAGE = Path(__file__).parents[1] / "page"
# Named here, since Windows takes media types from a registry that often has .js as plain text.
MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
FILES = {path.relative_to(PAGE).as_posix(): path for path in PAGE.rglob("*") if path.suffix in MEDIA}
FILES |= {f"report/{path.name}": path for path in (DRAWING, PLOTLY, STYLE)}

POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self' 'unsafe-inline'",  # Plotly writes style sheets and style attributes as it draws
        "img-src 'self' data: blob:",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'self'",
    ]
)


@router.get("/")
def index() -> FileResponse:
    return page_file("index.html")


@router.get("/page/{name:path}")
def page_file(name: str) -> FileResponse:
    if name not in FILES:
        raise NotFoundError("The page has no such file.")
    path = FILES[name]
    headers = {
        "Content-Security-Policy": POLICY,
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "private, max-age=86400" if path == PLOTLY else "no-cache",
    }
    return FileResponse(path, media_type=MEDIA[path.suffix], headers=headers)
