"""The bodies that the server and the client exchange, beyond the library's own records."""

from pydantic import BaseModel

from dod.errors import ConflictError, DodError, InputError, LimitError, NotFoundError, StorageError

ERRORS: dict[int, type[DodError]] = {
    404: NotFoundError,
    409: ConflictError,
    413: LimitError,
    422: InputError,
    503: StorageError,
}


def status_of(error: DodError) -> int:
    return next((status for status, kind in ERRORS.items() if isinstance(error, kind)), 400)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
