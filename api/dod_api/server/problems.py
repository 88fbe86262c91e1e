"""Every error leaves as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from dod.errors import DodError
from dod_api.encoding import to_json
from dod_api.messages import Problem, status_of

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS = 10

RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in {
        400: "The request cannot be read.",
        401: "The token is missing or wrong.",
        403: "The request came from a page of another origin, or under a foreign host name.",
        404: "Nothing has that name.",
        409: "The request does not fit what is recorded.",
        413: "The request is past a limit.",
        422: "The request cannot be used as given.",
        503: "The server is busy, stopping, or cannot write. Try again with the same key.",
    }.items()
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode("utf-8", "replace").decode("utf-8")
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(to_json(body), status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(DodError)
    async def refused(request: Request, error: DodError) -> Response:
        return problem(status_of(error), str(error))

    @app.exception_handler(HTTPException)
    async def unserved(request: Request, error: HTTPException) -> Response:
        remedy = ". /docs lists every route." if error.status_code in (404, 405) else ""
        return problem(error.status_code, error.detail + remedy, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(422, "Send the body as JSON, with the header Content-Type: application/json.")
        faults = (f"{'.'.join(map(str, f['loc'])):.200}: {f['msg']}" for f in error.errors()[:MOST_FAULTS])
        return problem(422, "; ".join(faults).replace(": Value error, ", ": "))
