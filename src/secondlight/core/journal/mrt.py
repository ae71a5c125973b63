"""The AAS journals' machine-readable table. Astropy's writer takes minutes over a survey's."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from astropy.table import Column, Table

from secondlight import __version__
from secondlight.core.errors import InputError
from secondlight.core.journal.shared import (
    decimals_for,
    errors_of,
    intervals,
    joined,
    kept_decimals,
    provenance_lines,
    write_checked,
)

WIDTH = 80
RULE = "-" * WIDTH


def write_mrt(first: Table, rest: Iterator[Table], path: Path) -> None:
    """Truth is 1 or 0, and columns that are blank are left out."""
    table = joined(first, rest)
    if not len(table):
        raise InputError("a machine-readable table needs at least one row")
    ends, entries, columns, start = intervals(table.colnames), [], [], 1
    errors = errors_of(table)
    for name, column in table.columns.items():
        estimate = next((key for key, own in ends.items() if name in own), name)
        doubt = (
            table[errors[name]] if name in errors else column if name in errors.values() else None
        )
        if estimate in ends and column.dtype.kind == "f":
            low, high = (table[end] for end in ends[estimate])
            doubt = (high - low) / 2
        kind, cells = _cells(column, doubt)
        if not (width := max(map(len, cells))):
            continue
        about = column.description or name.replace("_", " ")
        if name != estimate:
            side = ("Lower", "Upper")[ends[estimate].index(name)]
            about = f"{side} end of the 68% interval of {estimate}"
        about = "? " * (not all(cells)) + about + " (1 = yes)" * (column.dtype.kind == "b")
        places = f"{start:4}-{start + width - 1:4}" if width > 1 else f"{start:9}"
        unit = column.unit.to_string("cds") if column.unit else "---"
        label = _ascii(name).replace(" ", "_")
        entries.append((places, kind.format(width), unit, label, _ascii(about)))
        columns.append([(str.ljust if "A" in kind else str.rjust)(cell, width) for cell in cells])
        start += width + 1
    lines = ["Title:", "Authors:", "Table: Results from secondlight", "=" * WIDTH]
    lines += ["Byte-by-byte Description of file: table.dat", RULE, *_described(entries), RULE]
    lines += [f"Note (G1): Written by secondlight {__version__}, checksum "]
    lines += [*(f"    {line}" for line in provenance_lines(first)), RULE]
    lines += map(" ".join, zip(*columns, strict=True))
    write_checked("\n".join(lines) + "\n", path)


def _described(entries: Sequence[tuple[str, ...]]) -> list[str]:
    rows = [("    Bytes", "Format", "Units", "Label", "Explanations"), *entries]
    widths = [max(map(len, column)) + 1 for column in zip(*rows, strict=True)]
    lines = []
    for *cells, about in rows:
        start = "".join(map(str.ljust, cells, widths))
        # A line that began with a number would be read as the next column's.
        words = re.sub(r" (?=\d)", "\N{NO-BREAK SPACE}", about)
        wrapped = textwrap.wrap(words, max(WIDTH - len(start), 25), break_on_hyphens=False)
        lines.append(start + f"\n{' ' * len(start)}".join(wrapped).replace("\xa0", " "))
    return [lines[0], RULE, *lines[1:]]


def _cells(column: Column, errors: Column | None) -> tuple[str, list[str]]:
    """Its Fortran format, with a place for the width; and its text, empty where it is blank."""
    values, blank = np.asarray(column), np.ma.getmaskarray(column)
    if values.dtype.kind == "f":
        blank = blank | ~np.isfinite(values)
        spec = _float_format(column, np.abs(values[~blank]), errors)
        kind, cells = (
            f"{spec[-1].upper()}{{}}{spec[:-1]}",
            [format(x, spec) for x in values.tolist()],
        )
    elif values.dtype.kind in "biu":
        kind, cells = "I{}", [str(int(value)) for value in values.tolist()]
    else:
        kind, cells = "A{}", [_ascii(str(value)) for value in column.tolist()]
    return kind, [
        "" if is_blank else cell for cell, is_blank in zip(cells, blank.tolist(), strict=True)
    ]


def _ascii(text: str) -> str:
    return " ".join(text.replace("−", "-").split()).encode("ascii", "backslashreplace").decode()


def _float_format(column: Column, sizes: np.ndarray, errors: Column | None) -> str:
    """A column has one format: two figures of its smaller errors, and at least one of them all."""
    known = np.ma.compressed(np.ma.masked_invalid([] if errors is None else errors))
    if len(known := known[known > 0]):
        return f".{max(0, decimals_for(np.quantile(known, 0.1), 2), decimals_for(known.min(), 1))}f"
    decimals = kept_decimals(column)
    if 0 < sizes.max(initial=0) < 1e-3:
        return ".2e" if decimals is None else ".5e"
    if decimals is None:
        decimals = np.clip(decimals_for(np.median(sizes if len(sizes) else 1) or 1, 3), 0, 4)
    return f".{decimals}f"
