"""Streaming CSV and ECSV exactly as the Gaia archive writes them."""

import re
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from secondlight.core.delimited import TOTAL
from secondlight.core.errors import InputError
from secondlight.core.files import MEGABYTE
from secondlight.core.notes import note
from secondlight.core.reading import MOST_PACKING
from secondlight.gaia.xp import NO_ID, Xp

BLOCK = 16 * MEGABYTE
LONGEST_LINE = MEGABYTE
MOST_RAGGED = 1000


def archive_header(stream: IO[bytes]) -> list[str] | None:
    """The column names, if the stream is the archive's. It is left at the first row."""
    while (line := stream.readline(LONGEST_LINE)).startswith(b"#") and stream.tell() < BLOCK:
        pass
    names = _names(line)
    if names is None or b"\r" in line[:-2]:
        return None
    start, rows = stream.tell(), [stream.readline(LONGEST_LINE) for _ in range(3)]
    stream.seek(start)
    # NumPy wraps an array over several lines, which only the general reader joins again.
    return None if any(row.count(b'"') % 2 for row in rows) else names


def _names(line: bytes) -> list[str] | None:
    names = line.decode("utf-8-sig", "replace").rstrip("\r\n").replace('"', "").split(",")
    is_sampled = "flux" in names and not any(re.match("(?i)w[al]|lam|loglam", n) for n in names)
    return names if "source_id" in names and ("bp_coefficients" in names or is_sampled) else None


def archive_tables(
    stream: IO[bytes],
    names: list[str],
    wanted: Callable[[list[str]], list[str]],
    start: int,
    stop: int | None,
    limit: int,
) -> Iterator[pa.Table | Xp]:
    """The `wanted` columns, as text, of the lines that start between two bytes."""
    if start > stream.tell():
        stream.seek(start - 1)
        stream.readline(LONGEST_LINE)  # the piece before takes the line that crosses the cut
    end = stop or limit
    while stream.tell() < end and (block := stream.read(min(BLOCK, end - stream.tell()))):
        if not block.endswith(b"\n"):
            block += stream.readline(LONGEST_LINE)
        for rows, header in _between_headers(block):
            if rows:
                yield from _parsed(rows, names, wanted(names))
            if header not in (None, names) and stop is not None:
                raise InputError("the columns change part way; give the joined files one by one")
            names = header or names
    if stop is None and stream.tell() >= limit:
        raise InputError(f"unpacks to over {MOST_PACKING} times its size")


def _between_headers(block: bytes) -> Iterator[tuple[bytes, list[str] | None]]:
    """Rows, and the header after them, for files that were joined with `cat`."""
    start = at = 0
    while (at := block.find(b"_", at)) >= 0:  # one byte is found fastest, and no number has this
        first = block.rfind(b"\n", 0, at) + 1
        at = block.find(b"\n", at) + 1 or len(block)
        if b"source_id" in block[first:at] and (names := _names(block[first:at])):
            yield block[start:first], names
            start = at
    yield block[start:], None


def _parsed(block: bytes, names: list[str], wanted: list[str]) -> Iterator[pa.Table | Xp]:
    ragged = []

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(" \t,") and not row.text.startswith("#") and not TOTAL.match(row.text):
            ragged.append(row.text.partition(",")[0])
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        pyarrow.csv.ParseOptions(invalid_row_handler=keep),
        pyarrow.csv.ConvertOptions(
            include_columns=wanted,
            column_types=dict.fromkeys(wanted, pa.string()),
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    is_total = np.asarray(
        pc.match_substring_regex(table["source_id"], TOTAL.pattern).fill_null(False)
    )
    if is_total.any():
        note("a closing row of totals was left out")
    is_filled = np.any([np.asarray(column.is_valid()) for column in table.columns], axis=0)
    yield table if (kept := is_filled & ~is_total).all() else table.filter(kept)
    if len(ragged) > MOST_RAGGED:
        raise InputError("most rows have the wrong number of cells")
    for first in ragged:
        known = (
            names[0] == "source_id" and re.fullmatch(r"[0-9]{1,19}", first) and int(first) < 2**63
        )
        yield Xp.of_fault("row with the wrong number of cells", int(first) if known else NO_ID)
