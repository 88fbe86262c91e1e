"""The one way that results become JSON, for the server, the client and `--json`."""

from typing import TYPE_CHECKING, Any

import pydantic_core

if TYPE_CHECKING:
    import xarray as xr


def to_json(value: Any, indent: int | None = None) -> bytes:
    """Pydantic models, NumPy arrays and plain values as UTF-8 JSON. NaN and infinities become null."""
    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null", fallback=plain)


def plain(value: Any) -> Any:
    """A DataFrame as a list of rows, and an array, Series or NumPy number as Python's own."""
    return value.to_dict("records") if hasattr(value, "columns") else value.tolist()


def from_dataset(dataset: "xr.Dataset") -> dict[str, Any]:
    """As `Dataset.to_dict`, with each variable's type, so that null can be read back as NaN."""
    described = dataset.to_dict()
    for name, variable in (described["coords"] | described["data_vars"]).items():
        variable["dtype"] = str(dataset[name].dtype)
    return described


def to_dataset(described: dict[str, Any]) -> "xr.Dataset":
    import numpy as np
    import xarray as xr

    def variables(part: str) -> dict[str, Any]:
        return {
            name: (
                v["dims"],
                np.array(v["data"], v["dtype"]).reshape([sizes[d] for d in v["dims"]]),
                v["attrs"],
            )
            for name, v in described[part].items()
        }

    sizes = described["dims"]
    return xr.Dataset(variables("data_vars"), variables("coords"), described["attrs"])
