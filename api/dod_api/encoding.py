"""The one way that results become JSON, for the server, the client and `--json`."""

from typing import TYPE_CHECKING, Any

import pydantic_core

if TYPE_CHECKING:
    import xarray as xr


def to_json(value: Any, indent: int | None = None) -> bytes:
    """Pydantic models, NumPy arrays and plain values as UTF-8 JSON. NaN and infinities become null."""
    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null", fallback=plain)


def plain(value: Any) -> Any:
    """A DataFrame as a list of rows; an array, Series, range or NumPy number as Python's own."""
    if hasattr(value, "columns"):
        return value.to_dict("records")
    return value.tolist() if hasattr(value, "tolist") else list(value)


def from_dataset(dataset: "xr.Dataset") -> dict[str, Any]:
    """As `Dataset.to_dict`, with each variable's type, so that null can be read back as NaN."""
    described = dataset.to_dict()
    for name, variable in (described["coords"] | described["data_vars"]).items():
        variable["dtype"] = str(dataset[name].dtype)
    return described


def to_dataset(described: dict[str, Any]) -> "xr.Dataset":
    import numpy as np
    import xarray as xr

    def variable(dims: list[str], data: Any, dtype: str, attrs: dict[str, Any]) -> xr.Variable:
        shape = [described["dims"][dim] for dim in dims]  # an empty list does not show its shape
        return xr.Variable(dims, np.array(data, dtype).reshape(shape), attrs)

    variables, coords = (
        {n: variable(**v) for n, v in described[part].items()} for part in ("data_vars", "coords")
    )
    return xr.Dataset(variables, coords, described["attrs"])
