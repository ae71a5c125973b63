"""Points from a table that has a column for each band, with its errors and flags."""

import re
from collections.abc import Mapping

import numpy as np

from secondlight.core.columns import Columns, plain
from secondlight.core.errors import InputError
from secondlight.spectra.bands import AB
from secondlight.surveys.columns import beside, error_column
from secondlight.surveys.curves import known_bands
from secondlight.surveys.known import PASSBANDS
from secondlight.surveys.points import FLAGGED, MAG_TO_FRACTION, Points, limits_without_errors


def wide_points(table: Columns, bands: Mapping[str, str]) -> Points:
    """`bands` gives the SVO id of each column of magnitudes. The magnitudes are the catalogue's."""
    return Points.join([_points(table, column, band) for column, band in bands.items()])


def _points(table: Columns, column: str, band: str) -> Points:
    unit = "" if column.startswith("[") else table.unit(column) or ""
    if unit and not re.search("mag|^ab$|vega", unit, re.IGNORECASE):
        raise InputError(f"column {column} is in {unit}; give magnitudes, or a row for each flux")
    mag = table.numbers(column) + to_own_system(band, unit)
    error = np.full(len(table.table), np.nan)
    is_limit = is_bad = np.zeros(len(mag), bool)
    present = table.table.colnames
    if ratio := beside(present, column, [plain(column).removesuffix("mag") + "fluxovererror"]):
        with np.errstate(divide="ignore"):
            error = 1 / (MAG_TO_FRACTION * table.numbers(ratio))
    elif name := error_column(present, column, band):
        error = magnitude_errors(table, name)
        is_limit = limits_without_errors(np.array(band), ~(error > 0))
    if name := beside(present, column, [f"l_{column}"]):  # VizieR's mark of a limit
        is_limit = is_limit | (table.text(name) == ">")
        is_bad = table.text(name) == "<"
    if name := beside(present, column, [f"{column}_is_limit", f"{column}_limit"]):
        is_limit = is_limit | table.flags(name)
    if band in PASSBANDS:
        survey, place, _ = PASSBANDS[band]
        flags = Columns(table.table, survey.flag_columns, table.origin)
        is_limit = is_limit | survey.is_limit(flags, place)
        is_bad = is_bad | survey.is_bad(flags, place)
    return Points.of(band, mag, error, is_limit, np.where(is_bad, FLAGGED, ""))


def magnitude_errors(table: Columns, name: str) -> np.ndarray:
    """Catalogues write 9.99 for an error that they lack."""
    in_millimag = name in table and table.unit(name) == "mmag"
    return table.numbers(name) / 1000 if in_millimag else table.numbers(name, below=9.9)


def to_own_system(band: str, system: str) -> float:
    """What to add to a magnitude that is stated to be AB or Vega."""
    if band not in PASSBANDS:
        return 0.0
    zero_point = known_bands()[band].zero_point
    if "vega" in system.lower() and zero_point == AB:
        raise InputError(f"{band} is given in Vega magnitudes; give it in AB, as its survey does")
    return 2.5 * np.log10(zero_point / AB) if re.search(r"(?i)(^|[\W_])ab", system) else 0.0
