"""Between astropy's tables and Arrow's, without sending integers that have gaps through floats."""

from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, MaskedColumn, Table

from secondlight.core.errors import InputError


def from_arrow(arrow: pa.Table) -> Table:
    _refuse_twins(arrow.column_names)
    return Table(dict(zip(arrow.column_names, map(_column, arrow.columns), strict=True)))


def from_pandas(frame: Any) -> Table:
    """A named index, such as `source_id`, becomes a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    _refuse_twins(list(map(str, frame.columns)))
    table = Table()
    for name, series in frame.items():
        try:
            cells = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # numbers and words in one column
            cells = pa.array(series.astype("string"), from_pandas=True)
        table[str(name)] = _column(pa.chunked_array(getattr(cells, "chunks", [cells]), cells.type))
    return table


def _refuse_twins(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"two columns are named {max(names, key=names.count)}; rename one")


def _column(column: pa.ChunkedArray) -> Column:
    kind, empty = column.type, np.asarray(column.is_null())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        values = np.asarray(column.fill_null(pa.scalar(0).cast(kind)))
    elif pa.types.is_nested(kind):
        values = column.to_numpy()
    else:
        values = _strings(column.cast(pa.string()).fill_null(""))
    return MaskedColumn(values, mask=empty) if empty.any() else Column(values)


def _strings(column: pa.ChunkedArray) -> np.ndarray:
    encoded = column.combine_chunks().dictionary_encode()
    distinct = np.asarray(encoded.dictionary, dtype=object)
    # NumPy pads every string to the longest, so one long cell could exhaust memory.
    short = max(map(len, distinct), default=0) <= 300
    return (distinct.astype(str) if short else distinct)[np.asarray(encoded.indices)]


def to_arrow(table: Table) -> pa.Table:
    return pa.table({name: arrow_column(column) for name, column in table.columns.items()})


def arrow_column(column: np.ndarray) -> pa.Array:
    """Masked numbers inside a cell's array become NaN."""
    values, mask = np.asarray(column), np.ma.getmaskarray(column)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.ndim > 1:
        values = np.where(mask, np.nan, values) if mask.any() else values
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    if values.dtype.kind in "SU":
        return pa.array(np.where(mask, "", values.astype(str)), pa.string())
    if values.dtype.kind == "O" and any(np.ndim(cell) for cell in values):
        cells = [
            np.ma.filled(
                cell.astype(float) if np.ma.isMA(cell) else np.asarray(cell, float), np.nan
            )
            if np.ndim(cell) and not empty
            else None
            for cell, empty in zip(values, mask, strict=True)
        ]
        return pa.array(cells, pa.list_(pa.float64()))
    return pa.array(values, mask=mask, from_pandas=True)
