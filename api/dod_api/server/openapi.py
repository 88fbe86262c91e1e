"""What FastAPI cannot see for itself when it describes the API."""

from functools import cache
from typing import Any

from fastapi import FastAPI

KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any text that is new for each action. A retry with the same key changes nothing twice.",
    "schema": {"type": "string"},
}


def complete(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def describe() -> dict[str, Any]:
        description = generate()
        schemas = description["components"]["schemas"]
        for operations in description["paths"].values():
            for operation in (operations[method] for method in operations if method != "get"):
                operation.setdefault("parameters", []).append(KEY)
                for name, schema in operation.pop("x-schemas", {}).items():  # of a job's request
                    schemas.setdefault(name, schema)
        description["paths"]["/health"]["get"].pop("security", None)
        return description

    app.openapi = describe  # type: ignore[method-assign]
