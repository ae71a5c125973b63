"""Result tables, and their formats on disk, with their units, version and settings."""

import json
import warnings
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from astropy.table import Table, vstack
from astropy.table.meta import get_yaml_from_table

from secondlight import __version__
from secondlight.core.arrow import to_arrow
from secondlight.core.journal.mrt import write_mrt
from secondlight.core.journal.tex import write_tex

# For each column, its unit and its description.
Legend = Mapping[str, tuple[str, str]]

FORMULA = r"^([=+@\t\r-])"


def described(table: Table, legend: Legend, **settings: object) -> Table:
    for name in legend.keys() & table.colnames:
        unit, table[name].description = legend[name]
        table[name].unit = unit or None
    table.meta |= {"secondlight": __version__, **json.loads(json.dumps(settings, default=str))}
    return table


def scatter(table: Table, rows: np.ndarray, length: int) -> Table:
    """`table` at `rows` of a longer one. The other rows are NaN, empty, false or masked."""
    longer = Table()
    for name, column in table.columns.items():
        kind = column.dtype.kind
        if kind in "iu":
            values = np.ma.masked_all(length, column.dtype)
        else:
            blank = {"f": np.nan, "b": False}.get(kind, "")
            values = np.full(length, blank, np.float32 if kind == "f" else column.dtype)
        values[rows] = column
        longer[name] = values
    return longer


def _write_csv(first: Table, rest: Iterator[Table], path: Path) -> None:
    with path.open("wb") as stream:
        for number, part in enumerate(map(to_arrow, chain([first], rest))):
            names = _as_text(pa.array(part.column_names)).to_pylist()
            options = pyarrow.csv.WriteOptions(include_header=number == 0)
            pyarrow.csv.write_csv(
                pa.table(list(map(_for_csv, part.columns)), names), stream, options
            )


def spelt(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Truth as words, and NaN as a blank."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    is_float = pa.types.is_floating(column.type)
    return pc.if_else(pc.is_nan(column), None, column) if is_float else column


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return pc.binary_join_element_wise(
            "(", pc.binary_join(column.cast(pa.list_(pa.string())), ", "), ")", ""
        )
    return _as_text(column) if pa.types.is_string(column.type) else spelt(column)


def _as_text(strings: pa.Array) -> pa.Array:
    """A leading quote keeps a spreadsheet from running a name as a formula."""
    return pc.replace_substring_regex(strings, FORMULA, r"'\1")


def parquet_schema(table: Table, schema: pa.Schema) -> pa.Schema:
    """Under this key astropy finds the table's units, descriptions and settings again."""
    return schema.with_metadata({"table_meta_yaml": "\n".join(get_yaml_from_table(table))})


def _write_parquet(first: Table, rest: Iterator[Table], path: Path) -> None:
    with pq.ParquetWriter(path, parquet_schema(first, to_arrow(first).schema)) as writer:
        for part in chain([first], rest):
            writer.write_table(to_arrow(part))


def _write_whole(first: Table, rest: Iterator[Table], path: Path) -> None:
    table = vstack([first, *rest], metadata_conflicts="silent")
    kind = {".ecsv": "ascii.ecsv", ".fits": "fits"}.get(path.suffix.lower(), "votable")
    for name, column in table.columns.items():
        if column.dtype.kind == "O" and all(isinstance(cell, str) for cell in column):
            table[name] = column = column.astype(str)
        if kind == "fits" and column.dtype.kind == "U":  # FITS text is ASCII
            table[name] = np.strings.encode(np.ma.filled(column, ""), "ascii", "backslashreplace")
    if kind != "ascii.ecsv":
        table.meta = {"COMMENT" if kind == "fits" else "description": json.dumps(first.meta)}
    with warnings.catch_warnings(action="ignore"):
        table.write(path, format=kind)


# Each takes a first part and the rest. CSV and Parquet write them one at a time, in flat memory.
WRITERS = {
    **{".csv": _write_csv, ".parquet": _write_parquet, ".tex": write_tex, ".mrt": write_mrt},
    **dict.fromkeys((".ecsv", ".fits", ".vot", ".xml"), _write_whole),
}
