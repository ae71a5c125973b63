"""Several spectra of one object: finding them, averaging them, and whether they agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from secondlight.core.arrays import row_medians
from secondlight.spectra.sky import pairs_within
from secondlight.ultracool.matching import MATCH_RADIUS
from secondlight.ultracool.sample import CLEAR, WAVELENGTH, Sample

# Nine in ten of the SpeX library's repeated dwarfs keep within each of these.
LARGEST_TYPE_RANGE = 1.5
LARGEST_DIFFERENCE = 0.05  # of the flux, beyond the noise and a slope


def same_object(names: Sequence[str], positions: np.ndarray) -> np.ndarray:
    """A label for each spectrum, shared by those of one name or one place."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # One row stands for each place, or a much observed star would link each two of its spectra.
    places, at_place = np.unique(np.nan_to_num(positions, nan=np.inf), axis=0, return_inverse=True)
    each, placed = np.arange(len(names)), np.isfinite(positions).all(axis=1)
    by_name = len(each) + np.unique(names, return_inverse=True)[1]
    first_place = by_name.max() + 1
    links = np.hstack(
        [
            [each, by_name],
            [each[placed], first_place + at_place.ravel()[placed]],
            first_place + np.array(pairs_within(places, places, MATCH_RADIUS)),
        ]
    )
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(links.max() + 1,) * 2)
    return connected_components(graph)[1][: len(each)]


def agreement(objects: np.ndarray, types: np.ndarray, flagged: np.ndarray) -> dict[str, np.ndarray]:
    """For each label in `objects`: its spectra, how many are candidates, and whether they agree."""
    count = np.bincount(objects)
    candidates = np.bincount(objects, flagged).astype(int)
    earliest, latest = np.full(len(count), np.inf), np.full(len(count), -np.inf)
    with np.errstate(invalid="ignore"):  # a spectrum with no type agrees with none
        np.minimum.at(earliest, objects, types)
        np.maximum.at(latest, objects, types)
    agree = (latest - earliest <= LARGEST_TYPE_RANGE) & ((candidates == 0) | (candidates == count))
    return {"repeats": count, "repeats_flagged": candidates, "repeats_agree": agree}


def combined(repeats: Sample) -> Sample:
    """Their inverse-variance mean, as one row."""
    flux, error = _at_one_scale(repeats)
    weight = np.nan_to_num(error**-2.0)
    with np.errstate(invalid="ignore", divide="ignore"):
        flux = np.nansum(weight * flux, axis=0) / weight.sum(axis=0)
        error = np.where(np.isfinite(flux), weight.sum(axis=0) ** -0.5, np.nan)
    mean = Sample.on_grid(flux[None], error[None])
    bad = repeats.bad_pixels.sum(keepdims=True)
    return replace(repeats[:1], flux=mean.flux, error=mean.error, snr=mean.snr, bad_pixels=bad)


def largest_difference(repeats: Sample) -> float:
    """The rms by which any differs from the best, beyond their noise and a slit's tilt."""
    (flux, error), best = _at_one_scale(repeats), _best(repeats)
    largest = 0.0
    for row in range(len(flux)):
        noise = np.hypot(error[row], error[best])
        shared = (
            CLEAR & np.isfinite(flux[row] + flux[best]) & (noise < 3 * row_medians(noise[None]))
        )
        design = (flux[best] * np.log(WAVELENGTH) ** np.arange(2)[:, None])[:, shared].T
        residual = flux[row, shared] - design @ np.linalg.lstsq(design, flux[row, shared])[0]
        excess = np.sum(residual**2 - noise[shared] ** 2) / (np.sum(design[:, 0] ** 2) + 1e-30)
        largest = max(largest, excess)
    return float(np.sqrt(largest))


def _best(repeats: Sample) -> int:
    return int(np.argmax(np.nan_to_num(repeats.snr) * np.isfinite(repeats.flux).sum(axis=1)))


def _at_one_scale(repeats: Sample) -> tuple[np.ndarray, np.ndarray]:
    best = repeats.flux[_best(repeats)]
    shared = np.isfinite(repeats.flux * best)
    with np.errstate(invalid="ignore", divide="ignore"):
        scale = np.sum(best * shared, 1, where=shared) / np.sum(repeats.flux, 1, where=shared)
    return repeats.flux * scale[:, None], repeats.error * scale[:, None]
