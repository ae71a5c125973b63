"""AASTeX's deluxetable."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.table import Column, Table

from secondlight import __version__
from secondlight.core.journal.shared import (
    decimals_for,
    errors_of,
    intervals,
    joined,
    kept_decimals,
    mantissa_and_power,
    provenance_lines,
    write_checked,
)
from secondlight.core.notes import note

# In characters, as AASTeX 6.3.1 sets them: a page's width, and the space between two columns.
PAGE_WIDTH, COLUMN_GAP = 116, 3
WIDEST_NAME = 40  # one longer name must not leave the other columns no room
LONGEST_ON_A_PAGE = 40  # rows
MOST_WAITING = 4  # tables; LaTeX gives up when too many wait for a page
TAKES_NO_ROOM = re.compile(r"_\{.*?\}|\\[a-z]+|[${}^\\]")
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


def write_tex(first: Table, rest: Iterator[Table], path: Path) -> None:
    """An estimate shares a column with its interval, and columns that are blank are left out.

    What is too wide for a page goes on in further tables, each with the objects' names again.
    """
    table = joined(first, rest)
    ends = {name: [error] for name, error in errors_of(table).items()} | intervals(table.colnames)
    columns = [c for c in table.itercols() if not any(c.name in own for own in ends.values())]
    cells = {c.name: _tex_cells(c, *(table[end] for end in ends.get(c.name, ()))) for c in columns}
    pages = _pages({name: own for name, own in cells.items() if any(own) or not len(table)})
    if len(pages) > 1:
        note(f"the columns fill {len(pages)} tables; `secondlight table` picks the main ones")
    lines = [f"% secondlight {__version__}, checksum "]
    lines += [f"% {line}" for line in provenance_lines(first)]
    for number, names in enumerate(pages, 1):
        part = f", part {number} of {len(pages)}" * (len(pages) > 1)
        own = [cells[name] for name in names]
        lines += _deluxetable(
            table[names], own, part, has_intervals=any(len(ends.get(n, ())) > 1 for n in names)
        )
        lines += [r"\clearpage"] * (number % MOST_WAITING == 0)
    write_checked("\n".join(filter(None, lines)) + "\n", path)


def _pages(cells: dict[str, list[str]]) -> list[list[str]]:
    widths = {
        name: COLUMN_GAP + max(len(TAKES_NO_ROOM.sub("", text)) for text in (name, *own))
        for name, own in cells.items()
    }
    widths |= {
        name: min(widths[name], WIDEST_NAME)
        for name in ("name", *list(cells)[:1])
        if name in widths
    }
    pages = [list(cells)[:2]]
    for name in list(cells)[2:]:
        if sum(widths[taken] for taken in pages[-1]) + widths[name] > PAGE_WIDTH:
            pages.append(["name"] if "name" in pages[0] else pages[0][:1])
        pages[-1].append(name)
    return pages


def _deluxetable(table: Table, cells: list[list[str]], part: str, has_intervals: bool) -> list[str]:
    columns = list(table.itercols())
    units = [f"({c.unit.to_string('latex_inline')})" if c.unit else "" for c in columns]
    heads = [[c.name.replace("_", " ").translate(TEX) for c in columns], units][: 1 + any(units)]
    notes = [f"{c.name.replace('_', ' ')}: {c.description}." for c in columns if c.description]
    notes += ["Intervals hold 68% of the probability."] * has_intervals
    rows = zip(*cells, strict=True)
    return [
        r"\startlongtable" * (len(table) > LONGEST_ON_A_PAGE),
        rf"\begin{{deluxetable*}}{{l{'c' * (len(columns) - 1)}}}",
        rf"\tablecaption{{Results from secondlight{part}}}",
        r"\tablehead{",
        " \\\\\n".join(" & ".join(rf"\colhead{{{word}}}" for word in head) for head in heads) + "}",
        r"\startdata",
        " \\\\\n".join(" & ".join(cell or r"\nodata" for cell in row) for row in rows),
        r"\enddata",
        rf"\tablecomments{{{' '.join(notes).translate(TEX)}}}" * bool(notes),
        r"\end{deluxetable*}",
    ]


def _tex_cells(column: Column, *ends: Column) -> list[str]:
    cell = _tex_number if column.dtype.kind == "f" else _tex_words
    digits = kept_decimals(column) if column.dtype.kind == "f" else None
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
    """To two figures of the smaller error, or else to `decimals` or three of the value."""
    if not np.isfinite(value):
        return ""
    errors = np.abs(np.array(ends, float) - value * (len(ends) > 1))  # a lone one is the error
    if not ((errors > 0) & (errors < np.inf)).any():
        if decimals is None and 0 < abs(value) < 1e-3:
            return r"${}\times10^{{{:d}}}$".format(*mantissa_and_power(value))
        places = max(0, decimals_for(abs(value) or 1, 3)) if decimals is None else decimals
        return f"${_rounded(value, places)}$"
    places = decimals_for(errors[errors > 0].min(), 2)
    if len(errors) == 1:
        return rf"${_rounded(value, places)}\pm{_rounded(errors[0], places)}$"
    below, above = (_rounded(error, places) if error >= 0 else r"\ldots" for error in errors)
    return f"${_rounded(value, places)}^{{+{above}}}_{{-{below}}}$"


def _rounded(value: float, decimals: int) -> str:
    return f"{round(value, decimals):.{max(decimals, 0)}f}"
