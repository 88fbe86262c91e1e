"""JSON replies."""

from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse

from dod_api.encoding import to_json


class JsonWithoutNaN(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content)


class Encoded(Response):
    """JSON that the engine has already written, since encoding a large reply here would hold up uploads."""

    media_type = "application/json"
