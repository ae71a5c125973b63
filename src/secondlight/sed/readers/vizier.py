"""The table of VizieR's SED service: every catalogue's fluxes near one position."""

import numpy as np

from secondlight.core.columns import Columns
from secondlight.sed.readers.rows import Rows, as_magnitudes, bands_in
from secondlight.spectra.bands import Band
from secondlight.spectra.sky import separation
from secondlight.surveys.known import SURVEYS
from secondlight.surveys.points import Points, limits_without_errors

SAME_OBJECT = 3.0  # arcsec
OWN_TABLES = [name for survey in SURVEYS.values() for name in survey.own_tables]


def rows(table: Columns, bands: dict[str, Band]) -> Rows | None:
    if "sed_flux" not in table:
        return None
    band = bands_in(table, bands)
    flux, flux_error = (table.quantities(name, "Jy") for name in ("sed_flux", "sed_eflux"))
    positions = np.column_stack([table.as_written("_RAJ2000"), table.as_written("_DEJ2000")])
    unwanted = separation(positions, np.median(positions, axis=0)[None]) > SAME_OBJECT
    own = np.strings.startswith(table.text("_tabname")[:, None], OWN_TABLES).any(axis=1)
    unwanted |= ~own & np.isin(band, band[own & ~unwanted])
    mag, error = as_magnitudes(band, np.where(unwanted, np.nan, flux), flux_error, bands)
    is_limit = limits_without_errors(band, np.isnan(flux_error) & ("sed_eflux" in table))
    return Rows.of(table, Points.of(band, mag, error, is_limit).as_measured(), has_names=False)
