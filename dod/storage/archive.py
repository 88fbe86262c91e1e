"""The one file format for fitted estimators: a zip of one JSON document and its arrays as .npy files.

Unlike a pickle, opening one runs no code from it: it can only fill in the attributes of the classes listed
here. Those keep their fitted state as plain values and arrays, never as scikit-learn objects, so a file does
not depend on the version of scikit-learn that wrote it.
"""

import io
import json
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError, NotFoundError
from dod.storage.disk import write_file

Kind = TypeVar("Kind")

FORMAT = 1  # raise it when a listed class changes the names or meaning of its attributes
MAX_BYTES = 1 << 30  # unpacked
MAX_DOCUMENT_BYTES = 64 << 20
MAX_ARRAYS = 100_000

# The classes that a file may hold, by module. Files record only the class's name, so a class can move.
_STORABLE = {
    "dod.comparison.average": ["Average"],
    "dod.comparison.columns": ["Column"],
    "dod.comparison.logarithms": ["LogKriging"],
    "dod.comparison.predictor": ["Predictor"],
    "dod.pls.blocks": ["HierarchicalPLS", "MultiblockPLS"],
    "dod.pls.expanded": ["ExpandedPLS", "INLR", "KernelPLS"],
    "dod.pls.linear": ["PLS"],
    "dod.pls.nonlinear": ["LocalLinearPLS", "NNPLS", "QPLS", "SplinePLS"],
    "dod.pls.selection": ["IVSPLS", "WaveletPLS"],
    "dod.sensors.features.alignment": ["Clock", "Indicator", "Warp"],
    "dod.sensors.tables.batches": ["Layout"],
    "dod.sensors.quality.bias": ["Bias"],
    "dod.sensors.quality.forecaster": ["Forecaster"],
    "dod.sensors.model": ["SensorModel"],
    "dod.sensors.monitor": ["Monitor"],
    "dod.sensors.features.plant": ["Plant"],
    "dod.sensors.quality.regression": ["Member", "Regression", "Regressor"],
    "dod.sensors.quality.scale": ["Scale"],
    "dod.sensors.quality.tracker": ["Informed", "Tracker"],
    "dod.surrogates.bpnn": ["BPNN"],
    "dod.surrogates.forest": ["Forest"],
    "dod.surrogates.genetic.search": ["GeneticSearchCV"],
    "dod.surrogates.gep.estimator": ["GEP"],
    "dod.surrogates.gaussian.process": ["GaussianProcess", "Hyperparameters"],
    "dod.surrogates.gaussian.trend": ["Trend"],
    "dod.surrogates.kriging": ["Kriging"],
    "dod.surrogates.polynomial": ["Polynomial"],
    "dod.surrogates.rbf": ["RBF"],
    "dod.surrogates.rbf_network": ["RBFNetwork"],
    "dod.surrogates.svr": ["SVR"],
}
_MODULE_OF = {name: module for module, names in _STORABLE.items() for name in names}
_DOCUMENT = "content.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),  # from the container
    *(ValueError, TypeError, LookupError, AttributeError, RuntimeError, MemoryError),  # from its content
)


def save(content: Any, path: str | Path) -> None:
    """Write `content` to `path`. A file already there is replaced only once the new one is complete."""
    write_file(path, to_bytes(content))


def load(path: str | Path, kind: type[Kind]) -> Kind:
    """What `save` wrote, which must be a `kind`."""
    path = Path(path)
    if not path.is_file():
        raise NotFoundError(f"There is no saved model at {path}. Check the path.")
    _check_size(path.stat().st_size, MAX_BYTES, "bytes")
    return from_bytes(path.read_bytes(), kind)


def to_bytes(content: Any) -> bytes:
    """Pack numbers, text, lists, tuples, dicts, arrays and objects of the listed classes, nested at will."""
    arrays: list[Array] = []
    document = json.dumps({"format": FORMAT, "content": _encode(content, arrays)})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, document)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        _check_limits(archive)  # never write what could not be opened again
    return buffer.getvalue()


def from_bytes(data: bytes, kind: type[Kind]) -> Kind:
    """What `to_bytes` packed, which must be a `kind`."""
    try:
        content = _unpack(data)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError("This is not a model saved by dod, or it is damaged. Save it again.") from error
    if not isinstance(content, kind):
        raise InputError(f"This file holds a {type(content).__name__}, but a {kind.__name__} is needed here.")
    return content


def _unpack(data: bytes) -> Any:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_limits(archive)
        with archive.open(_DOCUMENT) as member:
            document = json.loads(member.read(MAX_DOCUMENT_BYTES))
        if document["format"] > FORMAT:
            raise InputError(
                f"This model was saved in format {document['format']}, and this dod reads up to "
                f"format {FORMAT}. Upgrade dod."
            )
        arrays = []
        for index in range(len(archive.infolist()) - 1):
            with archive.open(f"{index}.npy") as member:
                arrays.append(np.lib.format.read_array(member, allow_pickle=False))
    return _decode(document["content"], arrays)


def _check_limits(archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    _check_size(len(members), MAX_ARRAYS, "arrays")
    _check_size(sum(member.file_size for member in members), MAX_BYTES, "bytes")
    _check_size(archive.getinfo(_DOCUMENT).file_size, MAX_DOCUMENT_BYTES, "bytes of JSON")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise zipfile.BadZipFile("other methods unpack without a bound on memory")


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise LimitError(f"The model holds {size:,} {unit}, and the limit is {limit:,}. Fit a smaller one.")


def _encode(value: Any, arrays: list[Array]) -> Any:
    """JSON for `value`, in which every JSON object is a tag that says how to rebuild it."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), arrays)}
        case dict():
            return {"dict": _encode([list(pair) for pair in value.items()], arrays)}
        case np.ndarray() if not value.dtype.hasobject:
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case np.ndarray() if _is_plain(value.tolist()):  # such as scikit-learn's feature names
            return {"objects": value.tolist()}
    name, module = type(value).__name__, type(value).__module__
    if _MODULE_OF.get(name) != module:
        raise InputError(f"A {module}.{name} cannot be saved. Use dod's own estimators, with plain settings.")
    return {"class": name, "state": {key: _encode(item, arrays) for key, item in vars(value).items()}}


def _decode(node: Any, arrays: list[Array]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"objects": items} if _is_plain(items):
            return np.array(items, dtype=object)
        case {"array": index}:
            return arrays[index]
        case {"class": name, "state": state}:
            return _rebuild(name, {key: _decode(item, arrays) for key, item in state.items()})
        case dict():
            raise ValueError("unknown tag")
    return node


def _is_plain(items: list[Any]) -> bool:
    return all(isinstance(item, str | int | float | None) for item in items)


def _rebuild(name: str, state: dict[str, Any]) -> Any:
    if name not in _MODULE_OF:
        raise InputError(f"This file holds a {name!r}, which is not one of dod's estimators. Save it again.")
    kind = getattr(import_module(_MODULE_OF[name]), name)
    if any(callable(getattr(kind, key, None)) for key in state):
        raise ValueError("an attribute would hide a method")
    instance = object.__new__(kind)
    vars(instance).update(state)
    return instance
