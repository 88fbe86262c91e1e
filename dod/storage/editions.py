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
from typing import TYPE_CHECKING, Any

from dod.storage.disk import files_in, flush, replace_folder

if TYPE_CHECKING:
    import xarray as xr

INDEX = "zarr.json"
EDITIONS = 1000  # then the numbers start again, to keep the shards' tables small
CHUNK_NAMES = ("v2", "default")  # zarr's terms for 0.0 and c.0.0, which even and odd editions use


def attributes(path: Path) -> dict[str, Any]:
    """Of the edition in force; empty if there is none. It spares importing zarr."""
    return _index(path).get("attributes", {})


def publish(dataset: "xr.Dataset", path: Path, draft: Path) -> None:
    """Make `dataset` the edition in force, by way of the folder `draft`."""
    last = _edition(path)
    _write(dataset, draft, last % EDITIONS + 1)
    if not last:
        return replace_folder(path, draft)
    for file in sorted(files_in(draft), key=lambda file: (file.name == INDEX, file.parent == draft)):
        target = path / file.relative_to(draft)
        target.parent.mkdir(exist_ok=True)
        flush(file)
        file.replace(target)  # chunks first, and the index last
    for metadata in path.glob(f"*/{INDEX}"):
        if metadata.parent.name not in dataset.variables:
            metadata.unlink()  # its chunks stay, for those who still read them


def _write(dataset: "xr.Dataset", folder: Path, edition: int) -> None:
    encoding = {}
    for name, variable in dataset.variables.items():
        first, *others = (max(1, length) for length in variable.shape)
        encoding[name] = {
            "chunks": (first, *others),
            "shards": (first * edition, *others),
            "chunk_key_encoding": {"name": CHUNK_NAMES[edition % 2], "separator": "."},
        }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* specification")  # it has neither the index nor NumPy's text yet
        dataset.to_zarr(folder, zarr_format=3, consolidated=True, encoding=encoding, write_empty_chunks=True)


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
