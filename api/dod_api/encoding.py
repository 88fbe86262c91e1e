"""The one way that results become JSON, for the server, the client and `--json`."""

from typing import Any

import pydantic_core


def to_json(value: Any, indent: int | None = None) -> bytes:
    """Pydantic models, NumPy arrays and plain values as UTF-8 JSON. NaN and infinities become null."""
    return pydantic_core.to_json(
        value, indent=indent, inf_nan_mode="null", fallback=lambda array: array.tolist()
    )
