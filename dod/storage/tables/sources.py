"""From a path, an upload or a DataFrame to tables. The content decides the format, not the file's name."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dod.errors import DodError, InputError
from dod.storage.tables.delimited import read_delimited
from dod.storage.tables.grid import Grid
from dod.storage.tables.limits import check_limit, check_shape
from dod.storage.tables.notes import listed
from dod.storage.tables.outline import find_outline
from dod.storage.tables.table import Table, table_of_frame, table_of_grid
from dod.storage.tables.upload import Upload
from dod.storage.tables.workbook import read_workbook, read_xlsx

RUNS_IN_ARCHIVE = "runs.csv"  # of an exported cube
MEASURED_BYTES = 200_000_000

Source: TypeAlias = str | os.PathLike[str] | Upload | pd.DataFrame | Mapping[str, Any]


def read_table(source: Source, *, sheet: str | None = None, decimal: str | None = None) -> Table:
    """One table. `decimal` ("." or ",") is needed only where the file itself leaves it open."""
    tables = read_sheets(source, sheet=sheet, decimal=decimal)
    # A sheet with no numbers is a cover or a page of remarks.
    tables = [table for table in tables if any(map(table.is_numeric, table.headers))] or tables
    if len(tables) > 1:
        sheets = listed([str(table.grid.sheet) for table in tables])
        raise InputError(f"The workbook has several tables. Choose one with the sheet option: {sheets}.")
    return tables[0]


def read_sheets(source: Source, *, sheet: str | None = None, decimal: str | None = None) -> list[Table]:
    """Every table with rows in it: one for a file, or one for each sheet of a workbook."""
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    name, parts = _open(source, sheet)
    tables = [_table(name, part, decimal) for part in parts]
    with_rows = [table for table in tables if table is not None and table.frame.size]
    if not with_rows:
        raise InputError(f"{name} has no rows of data. It needs a header and at least one row under it.")
    return with_rows


def _table(name: str, part: Grid | pd.DataFrame, decimal: str | None) -> Table | None:
    if isinstance(part, pd.DataFrame):
        check_shape(name, *part.shape)
        return table_of_frame(part, name, decimal)
    outline = find_outline(part)
    if outline is None:
        return None
    table = table_of_grid(outline.body, outline.headers, decimal)
    return replace(table, notes=part.notes + outline.notes + table.notes, above=outline.above)


def _open(source: Source, sheet: str | None) -> tuple[str, list[Grid] | list[pd.DataFrame]]:
    if isinstance(source, pd.DataFrame | Mapping | list):
        try:
            return "The table", [pd.DataFrame(source)]
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from error
    name, content = source if isinstance(source, Upload) else _load(Path(source))
    check_limit(name, "bytes", len(content))
    with _damage_refused(name):
        if content.startswith(b"PAR1"):
            return name, [_read_parquet(name, content)]
        if content.startswith(b"PK\x03\x04"):
            return name, _read_archive(name, content, sheet)
        if content.startswith(b"\xd0\xcf\x11\xe0"):  # xls, or an xlsx with a password
            return name, read_workbook(name, content, sheet)
    return name, [read_delimited(name, content)]


def _load(path: Path) -> Upload:
    try:
        check_limit(path.name, "bytes", path.stat().st_size)
        return Upload(path.name, path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give the path of a table.") from error


@contextmanager
def _damage_refused(name: str) -> Iterator[None]:
    """The libraries for binary formats raise errors of every kind on a damaged file."""
    try:
        yield
    except DodError:
        raise
    except Exception as error:
        cause = f"{error!s:.200}"
        raise InputError(
            f"{name} is damaged or locked ({cause}). Save it again, with no password."
        ) from error


def _read_parquet(name: str, content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    about = file.metadata
    check_shape(name, about.num_rows, about.num_columns)
    unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    check_limit(name, "bytes when unpacked", unpacked)
    for size in _text_sizes(name, content, file):
        unpacked += size
        check_limit(name, "bytes when unpacked", unpacked)
    return file.read().to_pandas()


def _text_sizes(name: str, content: bytes, file: Any) -> Iterator[int]:
    """Parquet stores a repeated text, or a repeated beginning, once. So we measure before we spell it out."""
    from pyarrow.parquet import ParquetFile

    about = file.metadata
    coded = ParquetFile(io.BytesIO(content), read_dictionary=[column.path for column in about.schema])
    uncoded = {field.name for field in coded.schema_arrow if not pa.types.is_dictionary(field.type)}
    for group, index in product(range(about.num_row_groups), range(about.num_columns)):
        column, chunk = about.schema.column(index), about.row_group(group).column(index)
        check_limit(name, "cells", chunk.num_values * about.num_columns)  # a list has several in a row
        if column.physical_type != "BYTE_ARRAY":
            yield column.length * chunk.num_values  # 0, but for text of a fixed length
        elif column.path != column.name:  # inside a list or a record: assume the worst
            yield chunk.total_uncompressed_size * chunk.num_values
        elif column.path in uncoded or any(encoding.startswith("DELTA") for encoding in chunk.encodings):
            rows = max(1, MEASURED_BYTES // chunk.total_uncompressed_size)
            yield from (batch.nbytes for batch in file.iter_batches(rows, [group], [column.path]))
        else:
            for part in coded.read_row_group(group, [column.path])[0].chunks:
                yield pc.sum(pc.binary_length(part.dictionary).take(part.indices), min_count=0).as_py()


def _read_archive(name: str, content: bytes, sheet: str | None) -> list[Grid]:
    with ZipFile(io.BytesIO(content)) as archive:
        check_limit(name, "bytes when unpacked", sum(member.file_size for member in archive.infolist()))
        if RUNS_IN_ARCHIVE in archive.namelist():
            return [read_delimited(name, _unpacked(archive, RUNS_IN_ARCHIVE))]
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is an archive, but not an xlsx workbook. Save it as xlsx or CSV.")
        return read_xlsx(name, {member: _unpacked(archive, member) for member in archive.namelist()}, sheet)


def _unpacked(archive: ZipFile, member: str) -> bytes:
    """No more than the archive declares, which is what was checked."""
    about = archive.getinfo(member)
    if about.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # the others unpack without a bound on memory
        raise BadZipFile("it is packed by an unusual method")
    with archive.open(about) as file:
        return file.read(about.file_size)
