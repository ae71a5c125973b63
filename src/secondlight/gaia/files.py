"""Reading XP files in bounded memory, cut into pieces that workers can take."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table

from secondlight.core.arrays import batches
from secondlight.core.arrow import arrow_column
from secondlight.core.cells import Cells
from secondlight.core.columns import every_name, find_column, plain
from secondlight.core.errors import InputError, parsing
from secondlight.core.files import MEGABYTE, TABLE_SUFFIXES, suffix
from secondlight.core.notes import note
from secondlight.core.reading import Block, blocks_in, format_of, members, opened, unpacked_limit
from secondlight.gaia.archive_csv import archive_header, archive_tables
from secondlight.gaia.columns import ARRAY_COLUMNS, ID_ALIASES, Vet, wanted_columns, xp_from_arrow
from secondlight.gaia.xp import DR3, DR4, Xp
from secondlight.spectra.readers.table import ALIASES as SPECTRUM_ALIASES

XP_SUFFIXES = TABLE_SUFFIXES | {".zip"}
PIECE = 64 * MEGABYTE
ROWS_AT_ONCE = 8192
# A bulk file is named for its inclusive range of HEALPix cells, which are an id's leading bits.
BULK_NAME, CELL_BITS = re.compile(r"Xp\w+MeanSpectrum_(\d{6})-(\d{6})\."), 43
KNOWN_NAMES = [*every_name(ID_ALIASES), *ARRAY_COLUMNS, *every_name(SPECTRUM_ALIASES)]


class NotXp(InputError):
    """The file has no XP columns, though it may be one ordinary spectrum."""


class EmptyZip(InputError):
    """A zip without spectra, which is how DataLink answers for ids that have none."""


@dataclass(frozen=True)
class Piece:
    """Bytes of a plain archive CSV, row groups of a Parquet file, or with no `stop` a file.

    `name` is the path as the user gave it; `path` must hold for a worker in any folder.
    """

    path: Path
    name: str = ""
    start: int = 0
    stop: int | None = None

    @property
    def paths(self) -> list[Path]:
        return [self.path]


def may_hold(path: Path, sorted_ids: np.ndarray) -> bool:
    if not (cells := BULK_NAME.match(path.name)):
        return True
    limits = [min(cell << CELL_BITS, 2**63 - 1) for cell in (int(cells[1]), int(cells[2]) + 1)]
    return bool(np.diff(np.searchsorted(sorted_ids, limits))[0])


def split_into_pieces(paths: Iterable[Path], with_correlations: bool = True) -> list[Piece]:
    pieces = []
    for path in paths:
        try:
            cuts = _cuts(path, with_correlations)
        except InputError:
            cuts = []  # reading will report it
        whole = Piece(path.absolute(), str(path))
        pieces += [replace(whole, start=a, stop=b) for a, b in pairwise(cuts)] or [whole]
    return pieces


def _cuts(path: Path, with_correlations: bool) -> list[int]:
    with parsing("XP file"), path.open("rb") as stream:
        if format_of(stream) == "parquet":
            metadata = pq.read_metadata(path)
            rows = np.cumsum(
                [0] + [metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)]
            )
            rows_in_piece = 4000 if with_correlations else 32_000
            return sorted(
                {*np.unique(rows // rows_in_piece, return_index=True)[1].tolist(), len(rows) - 1}
            )
        size = path.stat().st_size
        return [*range(0, size, PIECE), size] if size > PIECE and archive_header(stream) else []


def read_piece(
    piece: Piece,
    only: np.ndarray | None = None,
    with_correlations: bool = True,
    vet: Vet = lambda xp: xp,
) -> Iterator[Xp]:
    """Batches of spectra. What was read before any damage comes first, and then an `InputError`."""
    with opened(piece.path) as file, parsing("XP file"):
        for stream in members(file, _xp_members):
            for table in _tables(stream, piece, with_correlations):
                xp = table if isinstance(table, Xp) else xp_from_arrow(table, only, vet)
                if xp is not None:
                    yield xp


def _tables(stream: IO[bytes], piece: Piece, with_correlations: bool) -> Iterator[pa.Table | Xp]:
    """Parquet and the archive's own CSV are streamed; anything else is read whole."""
    kind, limit = format_of(stream), unpacked_limit(piece.path)
    if kind == "parquet":
        source = piece.path if isinstance(stream, io.BufferedReader) else stream
        file = pq.ParquetFile(source, pre_buffer=False, buffer_size=MEGABYTE)
        names = _xp_columns(file.schema_arrow.names, with_correlations)
        groups = range(piece.start, piece.stop or file.num_row_groups)
        rows = ROWS_AT_ONCE // (4 if with_correlations else 1)
        for batch in file.iter_batches(rows, groups, names, use_threads=False):
            yield _with_arrays(pa.table(batch))
    elif kind == "text" and (header := archive_header(stream)):
        wanted = partial(_xp_columns, with_correlations=with_correlations)
        yield from archive_tables(stream, header, wanted, piece.start, piece.stop, limit)
    else:
        stream.seek(0)
        tables = [block for block in blocks_in(stream, limit, KNOWN_NAMES) if block.kind == "table"]
        are_xp = [_is_xp(block) for block in tables]
        if not any(are_xp):
            raise _not_xp(tables[0].data.colnames if tables else [])
        for number, (block, is_xp) in enumerate(zip(tables, are_xp, strict=True), 1):
            if is_xp:
                yield from tables_from_astropy(block.data, with_correlations)
            else:
                note(f"skipped table {number} of {piece.name}, which holds no XP spectra")


def _is_xp(block: Block) -> bool:
    names = block.hdu.columns.names if block.hdu else block.data.colnames
    return len(wanted_columns(names, True)) > 1 and is_xp_table(block.data)


def is_xp_table(table: Table) -> bool:
    """Arrays of flux beside their own wavelengths are XP only if they are as long as its."""
    try:
        first = next(tables_from_astropy(table[:20]), None)
    except NotXp:
        return False
    flux = find_column(table.colnames, ["flux"])
    if (
        first
        and flux
        and find_column(table.colnames, SPECTRUM_ALIASES["wavelength"] + ["wavelength"])
    ):
        return bool(np.isin(Cells.of(first[flux]).lengths, [DR3.samples, DR4.samples]).any())
    return True


def _xp_members(names: list[str]) -> list[str]:
    """DataLink zips hold other products too, and sampled copies of the continuous spectra."""
    tables = [name for name in names if suffix(name) in TABLE_SUFFIXES and "__MACOSX" not in name]
    for product in ("XP_CONTINUOUS", "XP"):
        if members := [name for name in tables if product in Path(name).name.upper()]:
            return members
    raise EmptyZip("the zip has no XP_CONTINUOUS or XP_SAMPLED file")


def _xp_columns(names: list[str], with_correlations: bool) -> list[str]:
    wanted = wanted_columns(names, with_correlations)
    if len(wanted) < 2 or not find_column(wanted, every_name(ID_ALIASES)):
        raise _not_xp(names)
    return wanted


def _not_xp(names: list[str]) -> NotXp:
    return NotXp(f"no columns source_id and bp_coefficients among: {', '.join(names[:8])[:120]}")


def _with_arrays(table: pa.Table) -> pa.Table:
    if any(plain(f.name) == "flux" and pa.types.is_floating(f.type) for f in table.schema):
        raise NotXp("no column of arrays: one flux in each row")
    return table


def tables_from_astropy(table: Table, with_correlations: bool = True) -> Iterator[pa.Table]:
    names = _xp_columns(table.colnames, with_correlations)
    for part in batches(table, ROWS_AT_ONCE):
        yield _with_arrays(pa.table({name: arrow_column(part[name]) for name in names}))
