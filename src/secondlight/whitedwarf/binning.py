"""Calibrated flux in 20 nm bins, with its covariance, from any kind of spectrum."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from secondlight.core.arrays import row_medians
from secondlight.gaia.calibration import (
    calibration_matrix,
    corrected_coefficients,
    covariance_through,
)
from secondlight.gaia.instrument import WAVELENGTH, line_spread, usual_noise
from secondlight.gaia.xp import DR3, Release, Xp
from secondlight.spectra.resample import resample
from secondlight.spectra.spectrum import Spectrum

BIN_OF_SAMPLE = (np.arange(len(WAVELENGTH)) - 2) // 10
BINNING = (BIN_OF_SAMPLE[:, None] == np.arange(34)) / 10
CENTRES = WAVELENGTH @ BINNING
RED = (CENTRES > 0.64) & (CENTRES < 1.0)
# Stretches without strong white dwarf lines, where scatter is noise.
QUIET_BLUE, QUIET_RED = (WAVELENGTH > 0.5) & (WAVELENGTH < 0.62), WAVELENGTH > 0.68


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
    coefficients, to_flux = corrected_coefficients(xp), calibration_matrix(xp.release)[:, ::every]
    covariance = covariance_through(xp, binning_matrix(xp.release))
    lacking = ~np.isfinite(covariance).all(axis=(1, 2))
    if lacking.any():
        covariance[lacking] = bin_samples(coefficients[lacking] @ to_flux, None).covariance
    return Binned(coefficients @ binning_matrix(xp.release), covariance)


def bin_samples(flux: np.ndarray, errors: np.ndarray | None) -> Binned:
    """XP's samples share their noise with their neighbours, as their smoothness shows. Samples
    that scatter freely are taken as independent."""
    unit_noise = usual_noise()
    usual_error = np.linalg.norm(unit_noise, axis=0)
    near, far = (np.abs(_wiggle(flux, lag)) for lag in (1, 3))
    independent = row_medians(near[:, QUIET_RED]) > 0.6 * row_medians(far[:, QUIET_RED])

    relative = 1.4826 * far / np.linalg.norm(_wiggle(unit_noise, 3), axis=0)
    # A companion's molecular bands would pass for noise in the red.
    level = np.fmin(row_medians(relative[:, QUIET_RED]), 2 * row_medians(relative[:, QUIET_BLUE]))
    white = (
        1.4826
        / np.sqrt(6)
        * np.column_stack([row_medians(part) for part in np.array_split(near, 7, axis=1)])
    )
    estimated = np.where(
        independent[:, None], np.repeat(white, 49, axis=1), level[:, None] * usual_error
    )
    errors = (
        estimated
        if errors is None
        else np.where((errors > 0) & (errors < np.inf), errors, estimated)
    )
    errors = np.nan_to_num(errors)

    scale = (errors / usual_error) @ BINNING
    covariance = (
        scale[:, :, None] * scale[:, None] * ((unit_noise @ BINNING).T @ (unit_noise @ BINNING))
    )
    covariance[independent] = (errors[independent] ** 2 @ BINNING**2)[:, None] * np.eye(
        len(CENTRES)
    )
    return Binned(_binned(flux), covariance)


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
