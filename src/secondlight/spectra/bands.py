"""A photometric band, and synthetic photometry through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secondlight.spectra.resample import bin_edges

AB = 3631.0  # Jy
# F_ν in Jy is F_λ in erg/s/cm²/Å times this, times the square of the wavelength in µm.
JANSKY = 1e23 * 1e8 / 2.99792458e18


def is_red(wavelength: np.ndarray) -> np.ndarray:
    """The range in µm over which a companion's share of the light is stated."""
    return (wavelength >= 0.64) & (wavelength < 1.0)


@dataclass(frozen=True)
class Band:
    """A photon-counting response against wavelength in µm. `zero_point` is in Jy."""

    wavelength: np.ndarray
    response: np.ndarray
    zero_point: float

    @cached_property
    def pivot(self) -> float:
        """λ² = ∫ S λ dλ / ∫ S dλ/λ."""
        x, response = self.wavelength, self.response
        return float(np.sqrt(np.trapezoid(response * x, x) / np.trapezoid(response / x, x)))

    def weights(self, wavelength: np.ndarray) -> np.ndarray:
        """Weights that turn F_λ in erg/s/cm²/Å at `wavelength` into the band's mean Jy.

        ⟨F_ν⟩ = ∫ F_λ S λ dλ / (c ∫ S dλ/λ).
        """
        response = np.interp(wavelength, self.wavelength, self.response, left=0, right=0)
        photons = response * wavelength * np.diff(bin_edges(wavelength))
        return JANSKY * photons / np.trapezoid(self.response / self.wavelength, self.wavelength)

    def share_between(self, start: np.ndarray | float, end: np.ndarray | float) -> np.ndarray:
        cumulative = np.cumsum(self.response * np.gradient(np.log(self.wavelength)))
        below_end, below_start = (
            np.interp(x, self.wavelength, cumulative, left=0) for x in (end, start)
        )
        return (below_end - below_start) / cumulative[-1]


def band_matrix(bands: Sequence[Band], wavelength: np.ndarray) -> np.ndarray:
    """`flux @ band_matrix(...)` is synthetic photometry in Jy."""
    return np.array([band.weights(wavelength) for band in bands]).reshape(-1, len(wavelength)).T
