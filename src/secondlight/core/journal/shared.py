"""What both formats need: intervals, digits, and a checksum that tells if a file was edited."""

import json
import re
import textwrap
import zlib
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from astropy.table import Column, Table, vstack

from secondlight.core.errors import InputError
from secondlight.core.headers import released_headers

INTERVAL_ENDS = (("_low", "_high"), ("_early", "_late"))
ERROR_NAMES = ("{}_error", "{}_err", "e_{}")
ANGLE = re.compile(r"(?i)_?(ra|dec?)(_?(j2000|icrs|deg))?")  # catalogues give their errors in mas
ECHOED = ("ra", "dec", "period", "mag", "distance")  # in our tables, but measured by others
MOST_ROWS = 100_000
CHECKSUM = re.compile(r"secondlight \S+, checksum (\w{8})")


def intervals(names: Sequence[str]) -> dict[str, list[str]]:
    """For each column that has them, the two that hold the ends of its interval."""
    found = ((name, [name + end for end in ends]) for name in names for ends in INTERVAL_ENDS)
    return {name: ends for name, ends in found if set(ends) <= set(names)}


def errors_of(table: Table) -> dict[str, str]:
    """For each column of floats that has one, the column of its errors in the same unit."""
    floats = [c.name for c in table.itercols() if c.dtype.kind == "f"]
    found = ((n, form.format(n)) for n in floats if not ANGLE.fullmatch(n) for form in ERROR_NAMES)
    return {n: e for n, e in found if e in floats and table[e].unit in (None, table[n].unit)}


def kept_decimals(column: Column) -> int | None:
    """For a number without an error. None for our own scores, of which three figures say all.

    Any other, such as a position or a period, keeps its digits up to six decimals or six figures.
    """
    is_ours = any(column.name in header for header in released_headers())
    if is_ours and column.name not in ECHOED:
        return None
    values = np.ma.compressed(np.ma.masked_invalid(column))
    sizes = np.abs(values[values != 0])
    most = max(6, decimals_for(np.median(sizes), 6)) if len(sizes) else 0
    is_exact = (
        np.allclose(values.round(n), values, np.finfo(values.dtype).eps, 0) for n in range(most)
    )
    return next(compress(range(most), is_exact), most)


def is_unedited(text: str) -> bool:
    """People give these tables captions, and such a file is no longer ours to replace."""
    stated = CHECKSUM.search(text)
    return stated is not None and stated[1] == _checksum(text.replace(stated[1], "", 1))


def mantissa_and_power(value: float) -> tuple[str, int]:
    mantissa, power = f"{value:.1e}".split("e")
    return mantissa, int(power)


def decimals_for(size: float, figures: int) -> int:
    return figures - 1 - mantissa_and_power(size)[1]


def joined(first: Table, rest: Iterator[Table]) -> Table:
    parts = [first]
    while sum(map(len, parts)) <= MOST_ROWS:
        if (part := next(rest, None)) is None:
            return vstack(parts, metadata_conflicts="silent")
        parts.append(part)
    raise InputError(f"a table for a journal holds at most {MOST_ROWS:,} rows; write .csv first")


def provenance_lines(table: Table) -> list[str]:
    return textwrap.wrap(json.dumps(table.meta.get("provenance", {})), 76)


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def write_checked(text: str, path: Path) -> None:
    stamped = text.replace(", checksum ", f", checksum {_checksum(text)}", 1)
    path.write_text(stamped, encoding="utf-8")
