"""Resampling that conserves flux and carries the uncertainties."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from secondlight.spectra.spectrum import Spectrum

# A step this many times its neighbours' is a gap in the spectrum, not a wide pixel.
GAP = 3.0
# An overlap gives the step between two orders only if it is this bright, long and precise.
# Set on the NIRES standards.
FAINTEST_OVERLAP, FEWEST_SHARED, LARGEST_STEP_ERROR = 0.3, 30, 0.03


def bin_edges(centres: np.ndarray) -> np.ndarray:
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def pixel_limits(wavelength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel starts and ends. Pixels beside a gap do not stretch across it."""
    step = np.diff(wavelength)
    # Two steps to either side, since interleaved exposures alternate short steps and long ones.
    padded = np.concatenate([step[1:3], step, step[-3:-1]])
    usual = np.minimum(np.maximum(padded[:-4], padded[1:-3]), np.maximum(padded[3:-1], padded[4:]))
    half = np.where(step > GAP * usual, usual, step) / 2
    return wavelength - np.append(half[0], half), wavelength + np.append(half, half[-1])


def resample(spectrum: Spectrum, centres: np.ndarray) -> Spectrum:
    """The mean flux density in each new bin; NaN where under half of a bin was observed.

    Bins that share a pixel share its noise. Their errors are raised to match, so that a sum over
    bins that treats them as independent has the right variance.
    """
    starts, ends = pixel_limits(spectrum.wavelength)
    edges = bin_edges(centres)
    # Cut the axis at every old and new edge, so that each piece lies in one pixel and one bin.
    cuts = np.sort(np.concatenate([starts, edges]), kind="stable")
    pixel = np.searchsorted(starts, cuts[:-1], side="right") - 1
    bins = np.searchsorted(edges, cuts[:-1], side="right") - 1
    width = np.minimum(cuts[1:], ends[pixel]) - cuts[:-1]
    used = (pixel >= 0) & (bins >= 0) & (bins < len(centres)) & (width > 0)
    used &= np.isfinite(spectrum.flux[pixel])
    pixel, bins, width = pixel[used], bins[used], width[used]

    covered = np.bincount(bins, width, len(centres)).astype(float)
    covered[covered < np.diff(edges) / 2] = np.nan
    flux = np.bincount(bins, width * spectrum.flux[pixel], len(centres))
    variance_density = (ends - starts) * spectrum.error**2
    variance = np.bincount(bins, width * variance_density[pixel], len(centres))
    return Spectrum(centres, flux / covered, np.sqrt(variance) / covered)


def rebinning_matrix(wavelength: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The matrix that averages flux sampled at `wavelength` between each start and end."""
    edges = bin_edges(wavelength)
    overlap = np.minimum(ends[:, None], edges[1:]) - np.maximum(starts[:, None], edges[:-1])
    overlap = overlap.clip(0)
    return overlap / overlap.sum(axis=1, keepdims=True).clip(1e-30)


def merge_orders(orders: list[Spectrum]) -> Spectrum:
    """Join overlapping echelle orders, weighting each overlap by inverse variance."""
    orders = sorted((order.with_errors() for order in orders), key=lambda o: o.wavelength[0])
    # From the red end, since the bluest order is the least well calibrated.
    orders = list(accumulate(orders[::-1], _levelled))[::-1]
    wavelength = orders[0].wavelength
    for order in orders[1:]:
        wavelength = np.append(wavelength, order.wavelength[order.wavelength > wavelength[-1]])
    weight, total = np.zeros((2, len(wavelength)))
    for order in orders:
        flux, error = _at(wavelength, order)
        weight += np.where(np.isfinite(flux), error**-2, 0)
        total += np.nan_to_num(flux / error**2)
    weight[weight == 0] = np.nan
    return replace(orders[0], wavelength=wavelength, flux=total / weight, error=weight**-0.5)


def _levelled(previous: Spectrum, order: Spectrum) -> Spectrum:
    """`order`, scaled to meet its neighbour. Each order loses its own share at the slit."""
    flux, error = _at(order.wavelength, previous)
    variance = error**2 + order.error**2
    # Deep in an absorption band, orders differ by their backgrounds and not by a factor.
    peak = max(np.nanpercentile(one.flux, 95) for one in (previous, order))
    shared = np.isfinite(variance) & (flux + order.flux > 2 * FAINTEST_OVERLAP * peak)
    weight = 1 / variance[shared]
    theirs, ours = weight @ flux[shared], weight @ order.flux[shared]
    if shared.sum() < FEWEST_SHARED or min(theirs, ours) * LARGEST_STEP_ERROR < weight.sum() ** 0.5:
        return order
    return replace(order, flux=order.flux * theirs / ours, error=order.error * theirs / ours)


def _at(wavelength: np.ndarray, order: Spectrum) -> list[np.ndarray]:
    return [
        np.interp(wavelength, order.wavelength, values, left=np.nan, right=np.nan)
        for values in (order.flux, order.error)
    ]
