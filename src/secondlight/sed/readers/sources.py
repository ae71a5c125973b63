"""From rows and points to one `Source` for each object."""

from collections import defaultdict

import numpy as np

from secondlight.core.repeats import Merged
from secondlight.sed.readers.rows import Rows
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band
from secondlight.spectra.distances import IN_ARCSECONDS
from secondlight.surveys.points import (
    MAG_TO_FRACTION,
    SATURATED,
    UNKNOWN,
    saturated_by_neighbours,
)

SATURATING_JY = 0.005  # AB magnitude 14.6; nothing fainter saturates any known band
MOST_AV = 20


def sources_of(rows: Rows, bands: dict[str, Band], only: str | None = None) -> list[Source]:
    """In the order in which the objects first appear. If a name ends in `only`, only such ones."""
    assert rows.names is not None
    points, known = rows.points, Merged.of(rows.names, rows.properties)
    _, first, member = np.unique(rows.names, return_index=True, return_inverse=True)
    zero_point = [bands[name].zero_point if name in bands else np.nan for name in points.band]
    flux = zero_point * 10 ** (-0.4 * points.mag)
    error, pivots = MAG_TO_FRACTION * points.error * flux, {n: b.pivot for n, b in bands.items()}
    reasons = np.where(np.isnan(flux), UNKNOWN, points.left_out)

    used: list[dict[str, list[int]]] = [defaultdict(list) for _ in first]
    left_out: list[set[tuple[str, str]]] = [set() for _ in first]
    is_wanted = np.strings.endswith(np.asarray(known.keys, str), only or "")
    is_wanted |= not is_wanted.any()
    kept = np.flatnonzero(is_wanted[member[points.row]])
    for point, n, band, why in zip(
        kept.tolist(),
        member[points.row[kept]].tolist(),
        points.band[kept],
        reasons[kept],
        strict=True,
    ):
        left_out[n].add((why, band)) if why else used[n][band].append(point)

    sources = []
    for n in np.flatnonzero(is_wanted)[np.argsort(first[is_wanted])].tolist():
        names = sorted(used[n], key=lambda name: (pivots[name], name))
        merged = [_merged(used[n][name], flux, error, points.is_limit) for name in names]
        own_flux, own_error, is_limit = np.array(merged).reshape(-1, 3).T
        saturated = np.zeros(len(names), bool)
        if own_flux.max(initial=0) > SATURATING_JY:
            wavelength, zero = np.array([(pivots[b], bands[b].zero_point) for b in names]).T
            saturated = saturated_by_neighbours(names, wavelength, own_flux * (1 - is_limit), zero)
            left_out[n] |= {(SATURATED, names[k]) for k in np.flatnonzero(saturated)}
        properties = {name: float(values[n]) for name, values in known.columns.items()}
        fault = _fault(str(known.keys[n]), known.conflicts[n], properties)
        del properties["in_arcseconds"]
        source = Source(
            str(known.keys[n]),
            tuple(names),
            own_flux,
            own_error,
            is_limit > 0,
            **properties,
            left_out=tuple(sorted(left_out[n])),
            fault=fault,
        )
        sources.append(source.only(np.flatnonzero(~saturated)) if saturated.any() else source)
    return sources


def _fault(name: str, conflict: str, properties: dict[str, float]) -> str:
    if not name:
        return "rows without a name"
    if properties["in_arcseconds"] == 1:
        return IN_ARCSECONDS
    if conflict:
        return f"rows disagree on {conflict}"
    for key, value in properties.items():
        if (
            value < 0
            or value == np.inf
            or (key, value) == ("distance", 0)
            or (key == "av" and value > MOST_AV)
        ):
            return f"{key} of {value:g} is impossible"
    return ""


def _merged(
    points: list[int], flux: np.ndarray, error: np.ndarray, is_limit: np.ndarray
) -> tuple[float, float, bool]:
    """The median, so that copies outvote a stray value. Copies do not shrink the error, and
    disagreement adds to it."""
    if len(points) == 1:
        return flux[points[0]], error[points[0]], is_limit[points[0]]
    flux, error, is_limit = flux[points], error[points], is_limit[points]
    if is_limit.all():
        return float(np.median(flux)), np.nan, True
    measured, errors = flux[~is_limit], error[~is_limit & (error > 0)]
    disagreement = 1.48 * np.median(np.abs(measured - np.median(measured)))
    combined = np.hypot(np.median(errors), disagreement) if len(errors) else np.nan
    return float(np.median(measured)), combined, False
