"""`table`: some of a result's rows and columns, for a paper."""

from collections.abc import Sequence

from astropy.table import Column, Table

from secondlight.core.columns import Columns
from secondlight.core.destination import ECHOED_TABLE
from secondlight.core.errors import UsageError
from secondlight.core.files import PathLike, suffix
from secondlight.core.job import Job, command
from secondlight.core.journal.shared import intervals
from secondlight.core.options import listed
from secondlight.core.tables import TableLike, read_table
from secondlight.reports.columns import key_columns
from secondlight.workflows import fit, photometry, scan, ultracool_columns

CATALOGUE_LEGEND = {
    "ra": ("deg", "Right ascension"),
    "dec": ("deg", "Declination"),
    "parallax": ("mas", "Parallax"),
    "parallax_error": ("mas", "Its error"),
    "pmra": ("mas/yr", "Proper motion in right ascension"),
    "pmdec": ("mas/yr", "Proper motion in declination"),
    **{f"phot_{b}_mean_mag": ("mag", f"Gaia {b.upper()} magnitude") for b in ("g", "bp", "rp")},
    **{name: about for name, about in photometry.LEGEND.items() if about[0]},
}
WHITE_DWARF_LEGEND = {**CATALOGUE_LEGEND, **scan.LEGEND, **fit.LEGEND}


@command("table", output=ECHOED_TABLE)
def write_table(
    results: TableLike,
    output: PathLike,
    *,
    columns: str | Sequence[str] = (),
    candidates: bool = False,
    overwrite: bool = False,
) -> Table:
    """Write some of a result's rows and columns, as for a paper.

    Columns that a CSV file has stripped of their units and descriptions get them back.

    Args:
        results: A table that a search gave.
        output: Table to write: .tex for AASTeX, .mrt, or any other format.
        columns: Those to keep, each with its interval. By default all, or for .tex the main ones.
        candidates: Keep only the candidates.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        What was written.

    Example:
        >>> results = Table({"name": ["CC Cet"], "wd_teff": [27612.0], "misfit": [0.8]})
        >>> print(write_table(results, "table.tex")["wd_teff"].unit)
        K
    """
    if not isinstance(results, Table) and suffix(results) in (".tex", ".mrt"):
        raise UsageError(
            f"{results} is for a journal, and rounded; give the result that it came from"
        )
    given = read_table(results, {})
    table = given.table
    names = [name.strip() for one in listed(columns) for name in one.split(",")]
    if unknown := [name for name in names if name not in table.colnames]:
        raise UsageError(f"{given.origin} has no column {unknown[0]}")
    if not names and suffix(output) == ".tex" and len(key_columns(table)) > 1:
        has_refusals = not candidates and "status" in given and set(given.text("status")) != {"ok"}
        names = key_columns(table) + ["status"] * has_refusals
    ends = intervals(table.colnames)
    names = [part for name in names for part in (name, *ends.get(name, ()))] or table.colnames
    chosen = Table([_restored(given, name) for name in dict.fromkeys(names)])
    if candidates:
        given.require("is_candidate")
        chosen = chosen[given.flags("is_candidate")]
    Job.current().write_table(chosen, output)
    return chosen


def _restored(given: Columns, name: str) -> Column:
    column = given.table[name].copy()
    legend = ultracool_columns.LEGEND if "spectral_type" in given else WHITE_DWARF_LEGEND
    if column.dtype.kind == "U" and set(column.tolist()) <= {"True", "False"}:
        column = Column(given.flags(name), name)
    if name in legend and not column.description:
        column.unit, column.description = column.unit or legend[name][0] or None, legend[name][1]
    return column
