"""Tables for a paper: AASTeX's deluxetable, and the AAS journals' machine-readable format."""

import io
import json
import re
import textwrap
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from astropy.table import Column, MaskedColumn, Table, vstack

from secondlight import __version__
from secondlight.core.errors import InputError
from secondlight.core.notes import note

INTERVAL_ENDS = (("_low", "_high"), ("_early", "_late"))
MOST_ROWS = 100_000
CHECKSUM = re.compile(r"secondlight \S+, checksum (\w{8})")
WIDEST_ON_A_PAGE = 12
GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
upsilon phi chi psi omega"""
TEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"${c}$" for c in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "*": "{*}", "−": "$-$", "\n": " ", "\r": " "}
    | {
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψω", GREEK.split(), strict=True)
    }
)


def intervals(names: Sequence[str]) -> dict[str, list[str]]:
    """For each column that has them, the two that hold the ends of its interval."""
    found = ((name, [name + end for end in ends]) for name in names for ends in INTERVAL_ENDS)
    return {name: ends for name, ends in found if set(ends) <= set(names)}


def is_unedited(text: str) -> bool:
    """People give these tables captions, and such a file is no longer ours to replace."""
    stated = CHECKSUM.search(text)
    return stated is not None and stated[1] == _checksum(text.replace(stated[1], "", 1))


def write_tex(first: Table, rest: Iterator[Table], path: Path) -> None:
    """An estimate shares a column with its interval, and columns that are blank are left out."""
    table = _whole(first, rest)
    ends = intervals(table.colnames)
    columns = [c for c in table.itercols() if not any(c.name in own for own in ends.values())]
    cells = {c.name: _tex_cells(c, *(table[end] for end in ends.get(c.name, ()))) for c in columns}
    columns = [c for c in columns if any(cells[c.name]) or not len(table)]
    if len(columns) > WIDEST_ON_A_PAGE:
        note(f"{len(columns)} columns will not fit on a page; `secondlight table` picks some")
    units = [f"({c.unit.to_string('latex_inline')})" if c.unit else "" for c in columns]
    heads = [[c.name.replace("_", " ").translate(TEX) for c in columns], units][: 1 + any(units)]
    notes = [f"{c.name.replace('_', ' ')}: {c.description}." for c in columns if c.description]
    notes += ["Intervals hold 68% of the probability."] * bool(ends)
    rows = zip(*(cells[c.name] for c in columns), strict=True)
    lines = [
        f"% secondlight {__version__}, checksum ",
        *(f"% {line}" for line in _provenance(first)),
        r"\startlongtable" * (len(table) > 40),
        rf"\begin{{deluxetable*}}{{l{'c' * (len(columns) - 1)}}}",
        r"\tablecaption{Results from secondlight}",
        r"\tablehead{",
        " \\\\\n".join(" & ".join(rf"\colhead{{{word}}}" for word in head) for head in heads) + "}",
        r"\startdata",
        " \\\\\n".join(" & ".join(cell or r"\nodata" for cell in row) for row in rows),
        r"\enddata",
        rf"\tablecomments{{{' '.join(notes).translate(TEX)}}}" * bool(notes),
        r"\end{deluxetable*}",
    ]
    _write_checked("\n".join(filter(None, lines)) + "\n", path)


def _tex_cells(column: Column, *ends: Column) -> list[str]:
    cell = _tex_number if column.dtype.kind == "f" else _tex_words
    digits = 5 if column.unit == "deg" else None
    rows = zip(*(np.ma.array(one).tolist() for one in (column, *ends)), strict=True)
    return [
        "" if value is None or value != value else cell(value, *more, decimals=digits)
        for value, *more in rows
    ]


def _tex_words(value: object, *ends: object, decimals: int | None) -> str:
    words = {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
    if words and all(ends) and len(set(ends)) > 1:
        words += " ({}--{})".format(*ends)
    # LaTeX knows Latin accents and dashes, and stops at any other letter.
    return re.sub(r"[^\0-\u017f–—]", lambda c: f"U+{ord(c[0]):04X}", words.translate(TEX))


def _tex_number(value: float, *ends: float | None, decimals: int | None) -> str:
    """To two figures of the smaller error, or else to three of the value."""
    if not np.isfinite(value):
        return ""
    errors = np.abs(np.array(ends, float) - value)
    if not (errors > 0).any():
        if decimals is None and 0 < abs(value) < 1e-3:
            return r"${}\times10^{{{:d}}}$".format(*_mantissa_and_power(value))
        return f"${_rounded(value, decimals or max(0, _decimals(abs(value) or 1, 3)))}$"
    places = _decimals(errors[errors > 0].min(), 2)
    below, above = (_rounded(error, places) if error >= 0 else r"\ldots" for error in errors)
    return f"${_rounded(value, places)}^{{+{above}}}_{{-{below}}}$"


def _mantissa_and_power(value: float) -> tuple[str, int]:
    mantissa, power = f"{value:.1e}".split("e")
    return mantissa, int(power)


def _decimals(size: float, figures: int) -> int:
    return figures - 1 - _mantissa_and_power(size)[1]


def _rounded(value: float, decimals: int) -> str:
    return f"{round(value, decimals):.{max(decimals, 0)}f}"


def write_mrt(first: Table, rest: Iterator[Table], path: Path) -> None:
    """Truth is 1 or 0, and columns that are blank are left out."""
    table = _whole(first, rest)
    if not len(table):
        raise InputError("a machine-readable table needs at least one row")
    ends, kept = intervals(table.colnames), Table()
    for column in table.itercols():
        if not (own := _for_mrt(column)).mask.all():
            kept[column.name] = own if own.mask.any() else own.filled()
    for name, column in kept.columns.items():
        estimate = next((key for key, own in ends.items() if name in (key, *own)), None)
        if estimate and name != estimate:
            side = ("Lower", "Upper")[ends[estimate].index(name)]
            column.description = f"{side} end of the 68% interval of {estimate}"
        if column.dtype.kind == "f":
            column.format = _mrt_format(
                column, [table[end] for end in ends.get(estimate or "", ())]
            )
    kept.write(text := io.StringIO(), format="ascii.mrt")
    stamp = [f"secondlight {__version__}, checksum ", *_provenance(first)]
    notes = "Note (G1): Written by " + "\n    ".join(stamp)
    whole = text.getvalue().replace("Table:", "Table: Results from secondlight", 1)
    _write_checked(whole.replace("\nNotes:", f"\n{notes}", 1), path)


def _for_mrt(column: Column) -> MaskedColumn:
    values, mask = np.asarray(column), np.ma.getmaskarray(column)
    about = column.description or column.name.replace("_", " ")
    if values.dtype.kind == "b":
        values, about = values.astype(int), f"{about} (1 = yes)"
    elif values.dtype.kind == "f":
        values, mask = values.astype(float), mask | ~np.isfinite(values)
    elif values.dtype.kind not in "iu":
        plain = [" ".join(str(cell).replace("−", "-").split()) for cell in values]
        values = np.strings.encode(plain, "ascii", "backslashreplace").astype(str)
        mask = mask | (values == "")
    return MaskedColumn(values, mask=mask, unit=column.unit, description=about)


def _mrt_format(column: Column, ends: list[Column]) -> str:
    """A column has one format, so it follows the more precise of its rows."""
    sizes = np.abs(np.ma.compressed(column))
    if 0 < sizes.max() < 1e-3 and not ends:
        return ".2e"
    errors = np.ma.filled(ends[1] - ends[0], np.nan) / 2 if ends else np.zeros(1)
    if (errors > 0).any():
        return f".{max(0, _decimals(np.quantile(errors[errors > 0], 0.1), 2))}f"
    usual = np.clip(_decimals(np.median(sizes) or 1, 3), 0, 4)
    return f".{6 if column.unit == 'deg' else usual}f"


def _whole(first: Table, rest: Iterator[Table]) -> Table:
    parts = [first]
    while sum(map(len, parts)) <= MOST_ROWS:
        if (part := next(rest, None)) is None:
            return vstack(parts, metadata_conflicts="silent")
        parts.append(part)
    raise InputError(f"a table for a journal holds at most {MOST_ROWS:,} rows; write .csv first")


def _provenance(table: Table) -> list[str]:
    return textwrap.wrap(json.dumps(table.meta.get("provenance", {})), 76)


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def _write_checked(text: str, path: Path) -> None:
    stamped = text.replace(", checksum ", f", checksum {_checksum(text)}", 1)
    path.write_text(stamped, encoding="utf-8")
