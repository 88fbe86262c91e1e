"""Replacing a zarr folder while plain xarray reads it, on any system.

The folder cannot be swapped for another: in between there is none, and zarr takes a missing chunk for gaps.
So it stays, and holds the chunks of two editions under different names. A new edition overwrites the one
before last, and comes into force when one file, the index of all metadata, is replaced.

Whoever opened an edition that has since been overwritten must get an error. So each variable is a shard with
room for as many chunks as the edition's number, of which it uses the first. A shard ends in a checksummed
table of its chunks, and a reader who expects a table of another length fails that check.
"""

import json
import warnings
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dod.arrays import Array
from dod.storage.disk import files_in, flush, replace_folder

INDEX = "zarr.json"
EDITIONS = 1000  # then the numbers start again, to keep the shards' tables small
CHUNK_NAMES: list[Literal["v2", "default"]] = ["v2", "default"]  # 0.0 in even editions, and c.0.0 in odd


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, Any] | None = None


class Contents(NamedTuple):
    """The arguments of an `xarray.Dataset`."""

    data_vars: dict[str, Variable]
    coords: dict[str, Variable]
    attrs: dict[str, Any]

    @property
    def variables(self) -> dict[str, Variable]:
        return self.data_vars | self.coords


def attributes(path: Path) -> dict[str, Any]:
    """Of the edition in force; empty if there is none. It spares importing zarr."""
    return _index(path).get("attributes", {})


def publish(contents: Contents, path: Path, draft: Path) -> None:
    """Make `contents` the edition in force, by way of the folder `draft`."""
    last = _edition(path)
    _write(contents, draft, last % EDITIONS + 1)
    if not last:
        return replace_folder(path, draft)
    for file in sorted(files_in(draft), key=lambda file: (file.name == INDEX, file.parent == draft)):
        target = path / file.relative_to(draft)
        target.parent.mkdir(exist_ok=True)
        flush(file)
        file.replace(target)  # chunks first, and the index last
    for metadata in path.glob(f"*/{INDEX}"):
        if metadata.parent.name not in contents.variables:
            metadata.unlink()  # its chunks stay, for those who still read them


def _write(contents: Contents, folder: Path, edition: int) -> None:
    """With zarr alone, since the first use of xarray would add most of a second to every command."""
    import zarr

    # Zarr 3 has neither the index nor NumPy's text yet. A filter that is undone would not be thread-safe.
    warnings.filterwarnings("ignore", ".* specification", module="zarr|dod")

    group = zarr.create_group(folder, attributes=contents.attrs | {"coordinates": " ".join(contents.coords)})
    for name, variable in contents.variables.items():
        first, *others = (max(1, length) for length in variable.values.shape)
        group.create_array(
            name,
            data=variable.values,
            dimension_names=variable.dims,
            attributes=variable.attrs,
            chunks=(first, *others),
            shards=(first * edition, *others),
            chunk_key_encoding={"name": CHUNK_NAMES[edition % 2], "separator": "."},
            config={"write_empty_chunks": True},
        )
    zarr.consolidate_metadata(folder)


def _edition(path: Path) -> int:
    """The number of the one in force, as any of its variables shows it; 0 if there is none."""
    match list(_index(path).get("consolidated_metadata", {}).get("metadata", {}).values()):
        case [
            {
                "chunk_grid": {"configuration": {"chunk_shape": [shard, *_]}},
                "codecs": [{"configuration": {"chunk_shape": [chunk, *_]}}],
            },
            *_,
        ]:
            return shard // chunk
    return 0


def _index(path: Path) -> dict[str, Any]:
    try:
        return json.loads((path / INDEX).read_bytes())
    except (OSError, ValueError):
        return {}
