"""A row for each point, with a magnitude or a flux density."""

import numpy as np
from astropy import units as u

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.sed.readers.rows import Rows, as_magnitudes, bands_in
from secondlight.spectra.bands import Band
from secondlight.spectra.units import JANSKY, flux_unit
from secondlight.surveys.points import Points, limits_without_errors
from secondlight.surveys.wide import magnitude_errors, to_own_system

# What `photometry` wrote in format 1, with SDSS's offsets applied and no column to say so.
FORMAT_1 = [
    "name",
    "band",
    "mag",
    "mag_error",
    "is_limit",
    "distance",
    "distance_error",
    "av",
    "period",
]
FAINTEST_JY = 1e-10  # AB magnitude 34


def rows(table: Columns, bands: dict[str, Band]) -> Rows | None:
    if "band" not in table:
        return None
    if "flux" not in table:
        table.require("mag")
    band = bands_in(table, bands)
    errors = {
        kind: f"{kind}_error" if f"{kind}_error" in table or kind not in table else "error"
        for kind in ("mag", "flux")
    }
    stated = (table.unit("mag") if "mag" in table else None) or ""
    systems = list(
        zip(band, table.text("system") + " " + table.text("unit") + " " + stated, strict=True)
    )
    offsets = {key: to_own_system(*key) for key in set(systems)}
    mag = table.numbers("mag") + [offsets[key] for key in systems]
    error = magnitude_errors(table, errors["mag"])
    has_error_column = np.full(len(band), errors["mag"] in table)
    if "flux" in table:
        flux, flux_error = (_jansky(table, name) for name in ("flux", errors["flux"]))
        if np.any(np.isnan(mag) & (flux > 0) & (flux < FAINTEST_JY)):
            raise InputError(f"column {table.name('flux')} is too faint to be in Jy; give it in Jy")
        has_error_column[np.isnan(mag)] = errors["flux"] in table
        mag, error = np.where(
            np.isnan(mag), as_magnitudes(band, flux, flux_error, bands), [mag, error]
        )

    unmarked = has_error_column & ~(error > 0) & (table.text("is_limit") == "")
    unmarked |= table.text("quality") == "U"
    points = Points.of(
        band, mag, error, table.flags("is_limit") | limits_without_errors(band, unmarked)
    )
    is_corrected = table.flags("is_corrected")
    if table.table.colnames == FORMAT_1:
        is_corrected = np.strings.startswith(band.astype(str), "SLOAN/")
    done = is_corrected[points.row]
    return Rows.of(table, Points.join([points[done], points[~done].as_measured()]))


def _jansky(table: Columns, name: str) -> np.ndarray:
    """The unit is the column's, or else the row's, the flux column's or Jy."""

    def stated(wanted: str) -> str | None:
        spelt = (word for word in table.name(wanted).split("_") if JANSKY.fullmatch(word))
        return table.unit(wanted) or next(spelt, None)

    if name not in table:
        return table.numbers(name)
    units, row = np.unique(table.text("unit"), return_inverse=True)
    factors = []
    for own in units.tolist():
        spelling = stated(name) or ("" if "mag" in own.lower() else own) or stated("flux") or "Jy"
        if not ((unit := flux_unit(spelling)) and unit.is_equivalent(u.Jy)):
            raise InputError(f"column {table.name(name)} is in {spelling[:30]}; give it in Jy")
        factors.append(unit.to(u.Jy))
    return table.numbers(name) * np.array(factors)[row]
