"""A file that arrived as bytes. Apart from the reader, so that a server can pass one on without pandas."""

from typing import NamedTuple


class Upload(NamedTuple):
    name: str
    content: bytes
