"""A row for each object, and a column for each band."""

import numpy as np

from secondlight.core.columns import Columns
from secondlight.core.notes import note
from secondlight.sed.readers.rows import Rows
from secondlight.spectra.bands import Band
from secondlight.surveys.columns import unused_magnitudes
from secondlight.surveys.known import PASSBANDS
from secondlight.surveys.names import band_columns
from secondlight.surveys.points import Points
from secondlight.surveys.wide import wide_points


def rows(table: Columns, bands: dict[str, Band]) -> Rows | None:
    used = band_columns(table.table, bands.keys() - PASSBANDS.keys())
    if not used:
        return None
    if unused := unused_magnitudes(table.table, used):
        note(f"{table.origin}: columns of magnitudes that were not used: {', '.join(unused)}")
    blank = np.full(len(table.table), np.nan)
    unknown = [Points.of(name, table.as_written(name), blank) for name in unused]
    return Rows.of(table, Points.join([wide_points(table, used).as_measured(), *unknown]))
