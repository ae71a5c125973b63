"""Points from a table that has a column for each band, with its errors and flags."""

import re
from collections.abc import Collection, Mapping

import numpy as np
from astropy.table import Table

from secondlight.core.columns import UNIT_IN_NAME, Columns, plain
from secondlight.core.errors import InputError
from secondlight.surveys.known import PASSBANDS
from secondlight.surveys.points import FLAGGED, MAG_TO_FRACTION, Points, limits_without_errors

ERROR_WORDS = ("error", "err", "unc", "sigma", "sig")
NO_MAGNITUDE = re.compile(r"^[elqfo]_|err|sig|unc$|flag|over|true_|^[Qq]f_|^[Rr]ef|_?limit$", re.I)


def wide_points(table: Columns, bands: Mapping[str, str]) -> Points:
    """`bands` gives the SVO id of each column of magnitudes. The magnitudes are the catalogue's."""
    return Points.join([_points(table, column, band) for column, band in bands.items()])


def _points(table: Columns, column: str, band: str) -> Points:
    if (unit := table.unit(column)) and not re.search("mag|^ab$|vega", unit, re.IGNORECASE):
        raise InputError(f"column {column} is in {unit}; give magnitudes, or a row for each flux")
    mag, error = table.numbers(column), np.full(len(table.table), np.nan)
    is_limit = is_bad = np.zeros(len(mag), bool)
    present = table.table.colnames
    if ratio := _find(present, column, [plain(column).removesuffix("mag") + "fluxovererror"]):
        with np.errstate(divide="ignore"):
            error = 1 / (MAG_TO_FRACTION * table.numbers(ratio))
    elif name := error_column(present, column, band):
        error = table.numbers(name, below=9.9)
        is_limit = limits_without_errors(np.array(band), np.isnan(error))
    if name := _find(present, column, [f"l_{column}"]):  # VizieR's mark of a limit
        is_limit, is_bad = is_limit | (table.text(name) == ">"), table.text(name) == "<"
    if name := _find(present, column, [f"{column}_is_limit", f"{column}_limit"]):
        is_limit = is_limit | table.flags(name)
    if band in PASSBANDS:
        survey, place, _ = PASSBANDS[band]
        flags = Columns(table.table, survey.flag_columns, table.origin)
        is_limit, is_bad = (
            is_limit | survey.is_limit(flags, place),
            is_bad | survey.is_bad(flags, place),
        )
    return Points.of(band, mag, error, is_limit, np.where(is_bad, FLAGGED, ""))


def error_column(present: Collection[str], column: str, band: str = "") -> str | None:
    name = UNIT_IN_NAME.sub("", column)
    archives = PASSBANDS[band][2].columns if band in PASSBANDS else {}
    spellings = [error for own, error in archives.items() if plain(own) == plain(name)]
    letter, _, rest = name.partition("_")
    for stem in dict.fromkeys([name, re.sub("(?i)_?mag$", "", name)]):
        spellings += [f"e_{stem}", f"e{stem}"]
        spellings += [form for word in ERROR_WORDS for form in (f"{stem}_{word}", f"{word}_{stem}")]
    return _find(present, column, [*spellings, f"{letter}err_{rest}"])


def _find(present: Collection[str], column: str, spellings: list[str]) -> str | None:
    """`e_gmag` is not the error of `Gmag` where both g and G are columns."""
    has_twin = sum(plain(other) == plain(column) for other in present) > 1
    exact = {UNIT_IN_NAME.sub("", name): name for name in present}
    loose = {} if has_twin else {plain(name): name for name in present}
    found = (exact.get(spelling) or loose.get(plain(spelling)) for spelling in spellings)
    return next((name for name in found if name and name != column), None)


def unused_magnitudes(table: Table, used: Collection[str]) -> list[str]:
    """The other columns that hold magnitudes, to judge by their names or units."""
    errors = {error_column(table.colnames, name) for name in table.colnames}
    return [
        name
        for name in table.colnames
        if name not in used
        and name not in errors
        and table[name].dtype.kind == "f"
        and not NO_MAGNITUDE.search(name)
        and (
            re.search(r"mag|^\w[\w -]*/.+\.\w+$", name, re.IGNORECASE)
            or _has_magnitudes(table, name)
        )
    ]


def _has_magnitudes(table: Table, name: str) -> bool:
    """As a column such as `F125W` has, beside its errors."""
    is_band_like = re.fullmatch(r"(?i)(\w+[_.])?(f\d{3,4}[wmn]|[a-z]{1,2}'?\d?)", name)
    values = Columns(table, {}).as_written(name)
    within = np.sum((values > 5) & (values < 30)) > 0.9 * np.isfinite(values).sum()
    is_position = plain(name) in ("ra", "de", "l", "b", "pm", "av", "d", "p", "rv")
    return bool(is_band_like and within and not is_position and error_column(table.colnames, name))
