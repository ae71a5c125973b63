"""From rows and points to one `Source` for each object."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from secondlight.core.arrays import SIGMA_PER_MAD
from secondlight.core.repeats import Merged
from secondlight.sed.readers.rows import Rows
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band
from secondlight.spectra.distances import IN_ARCSECONDS, MOST_AV
from secondlight.surveys.points import (
    MAG_TO_FRACTION,
    SATURATED,
    UNKNOWN,
    Points,
    saturated_by_neighbours,
)

SATURATING_JY = 0.005  # AB magnitude 14.6; nothing fainter saturates any known band
PROPERTIES = ("distance", "distance_error", "av", "av_error", "period", "age")


def sources_of(rows: Rows, bands: dict[str, Band], only: str | None = None) -> list[Source]:
    """In the order in which the objects first appear. If a name ends in `only`, only such ones."""
    assert rows.names is not None
    known = Merged.of(rows.names, rows.properties)
    _, first, member = np.unique(rows.names, return_index=True, return_inverse=True)
    is_wanted = np.strings.endswith(np.asarray(known.keys, str), only or "")
    is_wanted |= not is_wanted.any()
    points = replace(rows.points, row=member[rows.points.row])
    points = points[is_wanted[points.row]]

    by_wavelength = sorted(bands, key=lambda name: (bands[name].pivot, name))
    places = {name: n for n, name in enumerate(by_wavelength)}
    place = np.array([places.get(name, -1) for name in points.band.tolist()], int)
    reasons = np.where(place < 0, UNKNOWN, points.left_out)
    left_out = defaultdict(set)
    is_used = reasons == ""
    for n in np.flatnonzero(~is_used).tolist():
        left_out[points.row[n]].add((reasons[n], points.band[n]))
    zero_point = np.array([bands[name].zero_point for name in by_wavelength])[place]
    owner, band, flux, error, is_limit = _one_for_each_band(
        points[is_used], place[is_used], zero_point[is_used]
    )

    ends = np.searchsorted(owner, np.arange(len(first) + 1)).tolist()
    is_bright = np.isin(np.arange(len(first)), owner[flux > SATURATING_JY])
    properties = {name: known.columns[name].tolist() for name in PROPERTIES}
    names, faults, sources = known.keys.tolist(), _faults(known), []
    for n in np.flatnonzero(is_wanted)[np.argsort(first[is_wanted])].tolist():
        own = slice(ends[n], ends[n + 1])
        source = Source(
            str(names[n]),
            tuple(band[own]),
            *(flux[own], error[own], is_limit[own]),
            **{name: values[n] for name, values in properties.items()},
            left_out=tuple(sorted(left_out.get(n, ()))),
            fault=faults[n],
        )
        sources.append(_without_saturated(source, bands) if is_bright[n] else source)
    return sources


def _one_for_each_band(
    points: Points, place: np.ndarray, zero_point: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Row, band, flux and error in Jy, and whether it is a limit; in order of row and `place`."""
    flux = zero_point * 10 ** (-0.4 * points.mag)
    values = np.array([flux, MAG_TO_FRACTION * points.error * flux, points.is_limit])
    key = points.row * (place.max(initial=0) + 1) + place
    order = np.argsort(key, kind="stable")
    _, starts, counts = np.unique(key[order], return_index=True, return_counts=True)
    first = order[starts]
    merged = values[:, first]
    for n in np.flatnonzero(counts > 1).tolist():
        flux, error, is_limit = values[:, order[starts[n] : starts[n] + counts[n]]]
        merged[:, n] = _merged(flux, error, is_limit > 0)
    return points.row[first], points.band[first], merged[0], merged[1], merged[2] > 0


def _without_saturated(source: Source, bands: dict[str, Band]) -> Source:
    wavelength, zero = np.array([(bands[b].pivot, bands[b].zero_point) for b in source.bands]).T
    saturated = saturated_by_neighbours(
        source.bands, wavelength, source.flux * ~source.is_limit, zero
    )
    left_out = {
        *source.left_out,
        *((SATURATED, band) for band in compress(source.bands, saturated)),
    }
    return replace(source.only(np.flatnonzero(~saturated)), left_out=tuple(sorted(left_out)))


def _faults(known: Merged) -> np.ndarray:
    """Why each object cannot be fitted. Of several reasons, the last to be written here counts."""
    faults = np.full(len(known.keys), "", object)
    for name in reversed(PROPERTIES):
        values = known.columns[name]
        is_impossible = (values < 0) | (values == np.inf) | ((values == 0) & (name == "distance"))
        is_impossible |= (values > MOST_AV) & (name == "av")
        faults[is_impossible] = [f"{name} of {x:g} is impossible" for x in values[is_impossible]]
    faults = np.where(known.conflicts == "", faults, "rows disagree on " + known.conflicts)
    faults[known.columns["in_arcseconds"] == 1] = IN_ARCSECONDS
    faults[known.keys == ""] = "rows without a name"
    return faults


def _merged(flux: np.ndarray, error: np.ndarray, is_limit: np.ndarray) -> tuple[float, float, bool]:
    """The median, so that copies outvote a stray value. Copies do not shrink the error, and
    disagreement adds to it."""
    if is_limit.all():
        return float(np.median(flux)), np.nan, True
    measured, errors = flux[~is_limit], error[~is_limit & (error > 0)]
    disagreement = SIGMA_PER_MAD * np.median(np.abs(measured - np.median(measured)))
    combined = np.hypot(np.median(errors), disagreement) if len(errors) else np.nan
    return float(np.median(measured)), combined, False
