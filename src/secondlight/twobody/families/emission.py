"""Emission lines and the continuum of ionised gas, from which several rivals are built."""

from collections.abc import Sequence

import numpy as np

from secondlight.sed.grids import WAVELENGTH

HYDROGEN_EDGES = 0.09118 * np.arange(2, 7) ** 2  # µm: Balmer, Paschen and on
# Wavelength in µm, and flux over that of Hβ in case B.
BALMER = (
    (0.6565, 2.86),
    (0.4863, 1.0),
    (0.4342, 0.47),
    (0.4103, 0.26),
    (0.3971, 0.16),
    (0.389, 0.11),
)


def lines(
    strengths: Sequence[tuple[float, float]], width: float = 0.003, shift: float = 1.0
) -> np.ndarray:
    """F_λ per µm of lines with these fluxes, each a Gaussian of this fractional width."""
    centre, flux = np.transpose(strengths)[..., None]
    offset = (np.log(WAVELENGTH / (centre * shift)) / width).clip(-9, 9)
    return (flux * np.exp(-0.5 * offset**2) / (np.sqrt(2 * np.pi) * width * WAVELENGTH)).sum(axis=0)


def thin_gas(temperature: float) -> np.ndarray:
    """F_λ of hydrogen's free-free and bound-free light, at 1 near Hβ (Kramers' formulae).

    F_ν ∝ exp(−hν/kT) [1 + 2x Σ exp(x/n²) / n³] over the levels n that the photon can reach, where
    x is 13.6 eV over kT.
    """
    x, level = 157_800 / temperature, np.arange(2, 7)[:, None]
    reached = HYDROGEN_EDGES[:, None] > WAVELENGTH
    bound_free = 2 * x * (reached * np.exp(x / level**2) / level**3).sum(axis=0)
    flux = np.exp(-14_388 / (WAVELENGTH * temperature)) * (1 + bound_free) / WAVELENGTH**2
    return flux / np.interp(0.4863, WAVELENGTH, flux)


def at_unit(flux: np.ndarray, wavelength: float) -> np.ndarray:
    return flux / flux[..., np.abs(WAVELENGTH / wavelength - 1) < 0.03].mean(axis=-1, keepdims=True)
