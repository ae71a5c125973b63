"""An approximate DR3 instrument: resolution, usual noise, and flux turned into coefficients."""

from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.arrays import FWHM_PER_SIGMA
from secondlight.core.files import BUNDLED
from secondlight.gaia.calibration import calibration_matrix
from secondlight.gaia.xp import DR3

WAVELENGTH = DR3.wavelength
# The width of a line in calibrated spectra, in µm. It drops where RP takes over from BP.
FWHM = np.interp(
    WAVELENGTH,
    [0.34, 0.4, 0.5, 0.63, 0.65, 0.8, 1.0],
    [0.0045, 0.0065, 0.013, 0.024, 0.009, 0.012, 0.017],
)
TO_SI = 1e-2  # erg/s/cm²/Å to W/m²/nm


@cache
def _statistics() -> store.Arrays:
    return store.load(BUNDLED / "xp_statistics.npz", "table")[0]


def line_spread(wavelength: np.ndarray) -> np.ndarray:
    """The matrix that takes a finely sampled spectrum to XP's samples, at XP's resolution."""
    offset = (wavelength[:, None] - WAVELENGTH) / (FWHM / FWHM_PER_SIGMA)
    kernel = (
        np.exp(-0.5 * offset.clip(-9, 9) ** 2)
        * (np.abs(offset) < 5)
        * np.gradient(wavelength)[:, None]
    )
    return kernel / kernel.sum(axis=0)


@cache
def _to_coefficients() -> np.ndarray:
    """Calibration barely sees some combinations of coefficients, so inverting it blows up. This is
    the Wiener estimate instead, which takes those combinations from real stars.

    For flux f = c A, coefficients with moments M and 1% noise N, it is ĉ = f (AᵀMA + N)⁻¹ AᵀM.
    """
    moments, calibration = _statistics()["moments"], calibration_matrix(DR3)
    cross = moments @ calibration
    flux_moments = calibration.T @ cross
    return np.linalg.solve(flux_moments + np.diag(0.01**2 * np.diag(flux_moments)), cross.T)


def coefficients_of(flux: np.ndarray) -> np.ndarray:
    """DR3 coefficients of flux in W/m²/nm that is already at XP's samples and resolution."""
    return flux @ _to_coefficients()


def usual_errors(coefficients: np.ndarray) -> np.ndarray:
    """Background, photon and calibration noise, as the median DR3 source of that brightness has.

    σ² = 0.36² + 4×10⁻⁴ S + (1.5×10⁻⁴ S)², where S is the norm of the band's coefficients.
    """
    errors = np.tile(_statistics()["error_shape"], (len(coefficients), 1))
    for band in DR3.bands.values():
        signal = np.linalg.norm(coefficients[:, band], axis=1, keepdims=True)
        errors[:, band] *= np.sqrt(0.36**2 + 4e-4 * signal + (1.5e-4 * signal) ** 2)
    return errors


@cache
def usual_noise() -> np.ndarray:
    """Rows are independent unit noises, as they appear in calibrated flux."""
    return _statistics()["error_shape"][:, None] * calibration_matrix(DR3)
