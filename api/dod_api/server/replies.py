"""JSON replies, and files."""

from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import JSONResponse

from dod_api.encoding import to_json


class JsonWithoutNaN(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content)


class Encoded(Response):
    """JSON that the engine has already written, since encoding a large reply here would hold up uploads."""

    media_type = "application/json"


def download(content: bytes, name: str, media_type: str) -> Response:
    """A file for a browser to save under `name`."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type=media_type, headers=headers)
