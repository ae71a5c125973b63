"""Calibrated flux in 20 nm bins, with its covariance, from any kind of spectrum."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from secondlight.core.arrays import SIGMA_PER_MAD, row_medians
from secondlight.gaia.calibration import (
    calibration_matrix,
    corrected_coefficients,
    covariance_through,
)
from secondlight.gaia.instrument import WAVELENGTH, line_spread, usual_noise
from secondlight.gaia.xp import DR3, Release, Xp
from secondlight.spectra.bands import is_red
from secondlight.spectra.resample import resample
from secondlight.spectra.spectrum import Spectrum

# Samples are 2 nm apart from 336 nm, and 34 bins of ten start at 340 nm.
BIN_OF_SAMPLE = (np.arange(len(WAVELENGTH)) - 2) // 10
BINNING = (BIN_OF_SAMPLE[:, None] == np.arange(34)) / 10
CENTRES = WAVELENGTH @ BINNING
RED = is_red(CENTRES)
# Stretches without strong white dwarf lines, where scatter is noise.
QUIET_BLUE, QUIET_RED = (WAVELENGTH > 0.5) & (WAVELENGTH < 0.62), WAVELENGTH > 0.68
# Free noise wiggles as much over one sample as over three, and XP's far less. This lies between.
FREE_WIGGLE = 0.6
STRETCHES = 7  # in each of which free noise gets a level of its own


@dataclass(frozen=True)
class Binned:
    """Unobserved bins have NaN flux."""

    flux: np.ndarray
    covariance: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Binned":
        return Binned(self.flux[rows], self.covariance[rows])


@cache
def binning_matrix(release: Release) -> np.ndarray:
    """Coefficients times this is the flux in each bin."""
    return calibration_matrix(release)[:, :: _every(release)] @ BINNING


def _every(release: Release) -> int:
    return (release.samples - 1) // (DR3.samples - 1)


def bin_xp(xp: Xp) -> Binned:
    """Without correlations, coefficients are taken as independent. Without errors, the noise is
    read from the spectrum's own wiggles."""
    every = _every(xp.release)
    if xp.is_sampled:
        return bin_samples(
            xp.values[:, ::every], None if xp.errors is None else xp.errors[:, ::every]
        )
    coefficients = corrected_coefficients(xp)
    to_flux = calibration_matrix(xp.release)[:, ::every]
    covariance = covariance_through(xp, binning_matrix(xp.release))
    lacking = ~np.isfinite(covariance).all(axis=(1, 2))
    if lacking.any():
        covariance[lacking] = bin_samples(coefficients[lacking] @ to_flux, None).covariance
    return Binned(coefficients @ binning_matrix(xp.release), covariance)


def bin_samples(flux: np.ndarray, errors: np.ndarray | None) -> Binned:
    """XP's samples share their noise with their neighbours, as their smoothness shows. The bins
    then have XP's usual covariance, times sᵢsⱼ for their errors s over the usual ones. Samples that
    scatter freely are taken as independent."""
    is_free, estimated = _noise_of(flux)
    if errors is not None:
        estimated = np.where((errors > 0) & (errors < np.inf), errors, estimated)
    errors, usual = np.nan_to_num(estimated), usual_noise() @ BINNING
    scale = (errors / np.linalg.norm(usual_noise(), axis=0)) @ BINNING
    covariance = scale[:, :, None] * scale[:, None] * (usual.T @ usual)
    covariance[is_free] = (errors[is_free] ** 2 @ BINNING**2)[:, None] * np.eye(len(CENTRES))
    return Binned(_binned(flux), covariance)


def _noise_of(flux: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each spectrum's samples scatter freely, and their errors to judge by its wiggles.

    A wiggle is w = 2 fᵢ − fᵢ₋ₖ − fᵢ₊ₖ. For free noise its σ is √6 times the error. For XP's, it is
    compared with the wiggle of the usual noise.
    """
    near, far = (np.abs(_wiggle(flux, lag)) for lag in (1, 3))
    is_free = row_medians(near[:, QUIET_RED]) > FREE_WIGGLE * row_medians(far[:, QUIET_RED])
    by_stretch = np.column_stack([row_medians(part) for part in np.split(near, STRETCHES, axis=1)])
    free = np.repeat(by_stretch, flux.shape[1] // STRETCHES, axis=1) / np.sqrt(6)
    relative = far / np.linalg.norm(_wiggle(usual_noise(), 3), axis=0)
    # A companion's molecular bands would pass for noise in the red.
    level = np.fmin(row_medians(relative[:, QUIET_RED]), 2 * row_medians(relative[:, QUIET_BLUE]))
    shared = level[:, None] * np.linalg.norm(usual_noise(), axis=0)
    return is_free, SIGMA_PER_MAD * np.where(is_free[:, None], free, shared)


def bin_spectrum(spectrum: Spectrum) -> Binned:
    """A spectrum from another instrument, brought down to XP's resolution."""
    sampled = resample(spectrum.with_errors(), WAVELENGTH)
    seen = np.isfinite(sampled.flux)
    flux, spread = sampled.flux.copy(), line_spread(WAVELENGTH)[np.ix_(seen, seen)]
    flux[seen] = flux[seen] @ spread / spread.sum(axis=0)
    return Binned(
        _binned(flux[None]), np.diag(np.nan_to_num(sampled.error) ** 2 @ BINNING**2)[None]
    )


def _binned(flux: np.ndarray) -> np.ndarray:
    """A bin that lacks a sample or two is completed from its neighbours; with more it is NaN."""
    seen, filled = np.isfinite(flux), np.nan_to_num(flux)
    for row in np.flatnonzero(seen.any(axis=1) & ~seen.all(axis=1)):
        filled[row] = np.interp(WAVELENGTH, WAVELENGTH[seen[row]], flux[row, seen[row]])
    return np.where(seen @ BINNING > 0.75, filled @ BINNING, np.nan)


def _wiggle(flux: np.ndarray, lag: int) -> np.ndarray:
    padded = np.pad(flux, [(0, 0), (lag, lag)], constant_values=np.nan)
    return 2 * flux - padded[:, : -2 * lag] - padded[:, 2 * lag :]
