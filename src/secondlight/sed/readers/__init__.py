"""Reading photometry, in any layout, into a `Source` for each object."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns, every_name
from secondlight.core.errors import InputError, naming
from secondlight.core.notes import note
from secondlight.core.reading import read_blocks
from secondlight.core.tables import TableLike, origin_of, read_table, tables_in
from secondlight.sed.readers import long, vizier, vosa, wide
from secondlight.sed.readers.rows import ALIASES, Rows
from secondlight.sed.readers.sources import sources_of
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band

# Each takes a table and the bands, and returns None for a table that is not its own.
LAYOUTS: list[Callable[[Columns, dict[str, Band]], Rows | None]] = [
    vizier.rows,
    vosa.rows,
    long.rows,
    wide.rows,
]


def read_photometry(
    source: TableLike, bands: dict[str, Band], only: str | None = None
) -> list[Source]:
    """Tables of one file that name the same object add to its points."""
    origin = origin_of(source)
    with naming(origin):
        if isinstance(source, Table):
            tables, name = [source], "object"
        else:
            blocks = read_blocks(source, [*every_name(ALIASES), *bands], rewrite=vosa.with_header)
            tables, name = tables_in(blocks), Path(source).stem
        parts = []
        for number, table in enumerate(tables, 1):
            columns = Columns(table, ALIASES, origin)
            found = next(filter(None, (layout(columns, bands) for layout in LAYOUTS)), None)
            if found:
                parts.append(found.named(f"{name}[{number}]" if tables[1:] else name))
            elif tables[1:]:
                note(f"skipped table {number} of {origin}, which holds no photometry")
        if not parts:
            raise InputError(
                "found neither band and mag columns, nor a column named after a known band"
            )
        return sources_of(Rows.join(parts), bands, only)


def rows_named(source: TableLike, source_ids: np.ndarray) -> Table:
    """The rows of a photometry table that belong to these Gaia sources."""
    table = read_table(source, ALIASES, "name")
    ids = table.identifiers("name")
    rows = np.isin(ids, source_ids)
    found = table.table[rows]
    found[table.name("name")] = ids[rows]
    return found
