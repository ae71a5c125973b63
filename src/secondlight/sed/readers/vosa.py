"""VOSA's input: `object RA DEC dis Av filter flux error pntopts objopts`, blanks as `---`."""

import re

import numpy as np

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.sed.readers.rows import Rows, as_magnitudes, bands_in
from secondlight.spectra.bands import JANSKY, Band
from secondlight.surveys.points import Points, limits_without_errors

ROW = re.compile(r"^[ \t]*[^#\s]\S*([ \t]+\S+){4}[ \t]+\S+/\S+([ \t]+\S+){2,4}\s*$", re.MULTILINE)
HEADER = "name\tdistance\tdistance_error\tav\tav_error\tband\tflux\terror\tpntopts"
IN_JANSKY = {"jy": 1.0, "mjy": 1e-3, "ujy": 1e-6}
NOT_FITTED = {"nofit", "bad", "ignored", "lowlim"}
BRIGHTEST_F_LAMBDA = 1e-6  # erg/s/cm²/Å, which is beyond Sirius


def with_header(text: str) -> str:
    """VOSA's ragged rows as a table with a header; any other text as it is."""
    start = "\n".join(text[:20_000].splitlines())
    if not ROW.search(start) or re.search(r"(?im)^[^#\n]*\bband\b|^#\s*name\b.*\bband\b", start):
        return text
    lines: list[str] = []
    for line in text.splitlines():
        cells = line.split()
        if not cells or cells[0].startswith("#") or not (lines or ROW.match(line)):
            continue
        if len(cells) < 8:
            raise InputError(f"a VOSA row needs 8 to 10 cells: {line[:80]!r}")
        known = [part for cell in cells[3:5] for part in re.split(r"\+/?-|±", cell + "+-")[:2]]
        lines.append("\t".join([cells[0], *known, *cells[5:8], "".join(cells[8:9])]))
    return "\n".join([HEADER, *lines])


def rows(table: Columns, bands: dict[str, Band]) -> Rows | None:
    if "pntopts" not in table:
        return None
    table.require("band", "flux")
    band = bands_in(table, bands)
    value = table.numbers("flux")
    error = table.numbers("error")
    options = [set(re.findall(r"\w+", cell.lower())) for cell in table.text("pntopts").tolist()]

    def tagged(*words: str) -> np.ndarray:
        return np.array([not own.isdisjoint(words) for own in options], bool)

    # VOSA asks for the unit on upload, and keeps the tag `mag` on points that it has made fluxes.
    is_f_lambda = ~tagged(*IN_JANSKY) & (np.abs(value) < BRIGHTEST_F_LAMBDA)
    is_mag = ~tagged(*IN_JANSKY) & ~is_f_lambda
    if (doubtful := is_mag & ~tagged("mag") & (np.abs(value) <= 1)).any():
        raise InputError(
            f"{value[doubtful][0]} could be Jy or a magnitude; put Jy or mag in pntopts"
        )
    pivots = {name: bands[name].pivot if name in bands else 1.0 for name in set(band)}
    to_jansky = np.select(
        list(map(tagged, IN_JANSKY)),
        list(IN_JANSKY.values()),
        JANSKY * np.array([pivots[name] for name in band]) ** 2,
    )
    from_flux = as_magnitudes(band, value * to_jansky, error * to_jansky, bands)
    mag, mag_error = np.where(is_mag, [value, error], from_flux)
    is_limit = tagged("uplim") | limits_without_errors(band, ~(error > 0))
    left_out = np.where(tagged(*NOT_FITTED), "marked not to be fitted", "")
    return Rows.of(table, Points.of(band, mag, mag_error, is_limit, left_out).as_measured())
