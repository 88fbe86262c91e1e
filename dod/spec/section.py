"""What every table of a study file has in common, and how its faults are put into words."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dod.errors import InputError, LimitError
from dod.spec.names import unknown

MOST_FAULTS = 10

Checked = TypeVar("Checked", bound=BaseModel)


class Section(BaseModel):
    """Frozen, with finite numbers, and refusing a key that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise InputError(unknown("key", key, cls.model_fields))
        return {key: plain(value) for key, value in given.items()}


def plain(value: Any) -> Any:
    """A NumPy number or array, or a sequence of NumPy numbers, as Python's own."""
    if isinstance(value, list | tuple):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def one_or_more(given: Any) -> Any:
    """Where a list of texts is expected, one text will do."""
    return [given] if isinstance(given, str) else given


def validated(model: type[Checked], given: Any, what: str) -> Checked:
    """`given` as a `model`, or an InputError that gives the path of each field at fault."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults = error.errors()
    lines = [_in_words(fault) for fault in faults[:MOST_FAULTS]]
    too_large = any(f["type"] == "too_long" or isinstance(_cause(f), LimitError) for f in faults)
    separator = "\n  " if len(lines) > 1 else " "
    raise (LimitError if too_large else InputError)(separator.join([f"{what} cannot be used:", *lines]))


def _cause(fault: Mapping[str, Any]) -> Exception | None:
    return fault.get("ctx", {}).get("error")


def _in_words(fault: Mapping[str, Any]) -> str:
    path = ".".join(f"{part!s:.100}" for part in fault["loc"])
    if cause := _cause(fault):
        message = str(cause)
    elif fault["type"] == "missing":
        message = "this key is required"
    else:
        message = f"{fault['msg']}, but is {fault['input']!r:.80}"
    return f"{path}: {message}" if path else message
