"""Binned spectra as the two-body engine takes them, and those that it cannot."""

from functools import cache

import numpy as np

from secondlight.gaia.instrument import TO_SI, line_spread
from secondlight.sed.grids import WAVELENGTH
from secondlight.twobody.observation import Observation, Response, correlated
from secondlight.whitedwarf.binning import BINNING, CENTRES, RED, Binned

NO_COVERAGE = "needs most of 400-900 nm"
NO_SIGNAL = "too noisy"
BAD_ERRORS = "damaged errors or correlations"
LOWEST_RED_SNR = 5.0  # of all the red light together, where a companion would show

# XP against the CALSPEC standards: under 1% in the middle, and several at the ends. Then a smooth
# error, a step between the two photometers, and the absolute scale.
XP_ERRORS = (
    correlated(
        CENTRES, 0.015, (0.35, 0.04), (0.39, 0.015), (0.45, 0.007), (0.64, 0.008), (0.68, 0.005)
    )
    + np.diag(np.interp(CENTRES, [0.9, 0.96, 1.01], [0.003, 0.025, 0.07]) ** 2)
    + correlated(CENTRES, 0.2, (0.5, 0.006))
    + correlated(CENTRES, 10, (0.639, -0.005), (0.641, 0.005))
    + 0.015**2
)
# Slit losses, response curves and telluric bands. Round guesses.
GROUND_ERRORS = correlated(CENTRES, 0.25, (0.5, 0.04)) + correlated(
    CENTRES, 0.015, (0.35, 0.06), (0.42, 0.015), (0.72, 0.015), (0.95, 0.05)
)
# Red light leaks into the bluest bins, by this share of the mean flux in field dwarfs.
BLUE_LEAK = correlated(CENTRES, 0.1, (0.35, 0.1), (0.39, 0.04), (0.45, 0.004), (0.6, 0))
_NEIGHBOURS = correlated(CENTRES, 0.06, (0.5, 1))


@cache
def spectrum_response(is_xp: bool = True) -> Response:
    """In W/m²/nm."""
    return Response(
        tuple(f"{1000 * centre:.0f} nm" for centre in CENTRES),
        CENTRES,
        TO_SI * line_spread(WAVELENGTH) @ BINNING,
        XP_ERRORS if is_xp else GROUND_ERRORS,
        np.zeros(len(CENTRES), bool),
    )


def observed(binned: Binned) -> Observation:
    """Its level is the flux smoothed over neighbouring bins."""
    seen, flux = np.isfinite(binned.flux), np.nan_to_num(binned.flux)
    with np.errstate(invalid="ignore"):
        mean = np.abs(flux).sum(axis=1) / seen.sum(axis=1)
        level = np.fmax(flux @ _NEIGHBOURS / (seen @ _NEIGHBOURS), 0.01 * mean[:, None])
    covariance = binned.covariance + mean[:, None, None] ** 2 * BLUE_LEAK
    return Observation(binned.flux, covariance, level, np.full_like(level, np.nan))


def status_of(binned: Binned) -> np.ndarray:
    seen = np.isfinite(binned.flux)
    variance = np.diagonal(binned.covariance, 0, 1, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        snr = (
            np.sum(binned.flux, 1, where=seen & RED) / np.sum(variance, 1, where=seen & RED) ** 0.5
        )
    refusals = {
        NO_COVERAGE: seen[:, (CENTRES > 0.4) & (CENTRES < 0.9)].mean(axis=1) < 0.75,
        BAD_ERRORS: ~_is_covariance(binned.covariance),
        NO_SIGNAL: ~(snr > LOWEST_RED_SNR),
    }
    return np.select(list(refusals.values()), list(refusals), "ok")


def _is_covariance(matrices: np.ndarray) -> np.ndarray:
    variance = np.diagonal(matrices, 0, 1, 2)
    lift = np.nan_to_num(1e-4 * variance).clip(1e-300)[:, None] * np.eye(len(CENTRES))
    try:
        np.linalg.cholesky(np.where(np.isfinite(matrices), matrices, 0) + lift)
    except np.linalg.LinAlgError:  # one bad matrix fails the whole batch, so halve it
        if len(matrices) == 1:
            return np.array([False])
        return np.concatenate([_is_covariance(half) for half in np.array_split(matrices, 2)])
    return np.isfinite(variance).all(axis=1)
