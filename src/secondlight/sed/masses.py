"""Masses from cooling tracks and the dwarf sequence. Nothing is extrapolated."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np

from secondlight.core import store
from secondlight.core.files import BUNDLED
from secondlight.spectra.evolution import substellar_mass
from secondlight.spectra.spectral_types import dwarf_property

Core = Literal["carbon-oxygen", "helium"]
Envelope = Literal["thick", "thin"]

SOLAR_RADIUS_PC = 2.25461e-8
SOLAR_TEFF = 5772.0
SOLAR_LOGG = 4.438
BROWN_DWARF_TEFF = 2250.0  # K, as in the paper
EXTREMELY_LOW_MASS = 0.3  # M☉
LOG_RADII = np.arange(-2.6, -1.0, 0.002)


@dataclass(frozen=True)
class Tracks:
    """Log radius in R☉ and age in Gyr, by temperature and mass; NaN off a track."""

    masses: np.ndarray
    log_teff: np.ndarray
    log_radius: np.ndarray
    age: np.ndarray

    def _row(self, teff: np.ndarray) -> np.ndarray:
        position = (np.log10(teff) - self.log_teff[0]) / (self.log_teff[1] - self.log_teff[0])
        return np.nan_to_num(position).round().clip(0, len(self.log_teff) - 1).astype(int)

    def mass_and_age(self, teff: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mass is −inf above the tracks' radii and +inf below them; the age is then NaN."""
        position = (np.log10(radius) - LOG_RADII[0]) / (LOG_RADII[1] - LOG_RADII[0])
        column = np.nan_to_num(position).round().clip(0, len(LOG_RADII) - 1).astype(int)
        mass, age = self._by_radius[:, self._row(teff), column]
        return np.where(np.isnan(position), np.nan, mass), np.where(np.isnan(position), np.nan, age)

    @cached_property
    def _by_radius(self) -> np.ndarray:
        table = np.full((2, len(self.log_teff), len(LOG_RADII)), np.nan, np.float32)
        for row, radii in enumerate(self.log_radius):
            if len(known := np.flatnonzero(np.isfinite(radii))[::-1]):
                at = (LOG_RADII, radii[known])
                table[0, row] = np.interp(*at, self.masses[known], np.inf, -np.inf)
                table[1, row] = np.interp(*at, self.age[row, known], np.nan, np.nan)
        return table

    def radius(self, teff: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """In R☉, on the nearest tracks that reach this temperature."""
        rows = zip(mass, self.log_radius[self._row(teff)], strict=True)
        return 10 ** np.array([np.interp(m, self.masses[r == r], r[r == r]) for m, r in rows])

    def radius_at_gravity(self, teff: np.ndarray, logg: np.ndarray) -> np.ndarray:
        """From g = M / R², with the mass of the nearest track where none has this gravity."""
        mass = np.full(len(teff), 0.6)
        for n, radii in enumerate(self.log_radius[self._row(teff)]):
            if (known := np.isfinite(radii)).any():
                gravity = SOLAR_LOGG + np.log10(self.masses[known]) - 2 * radii[known]
                mass[n] = np.interp(logg[n], gravity, self.masses[known])
        return np.sqrt(mass * 10 ** (SOLAR_LOGG - logg))


@cache
def cooling_tracks(core: Core = "carbon-oxygen", envelope: Envelope = "thick") -> Tracks:
    """A helium atmosphere goes with a thin hydrogen envelope."""
    arrays, _ = store.load(BUNDLED / "cooling_tracks.npz", "table")
    columns = [arrays[f"{envelope}.{name}"] for name in ("mass", "log_radius", "age")]
    if core == "helium":  # helium cores stop short of 0.5 M☉, where helium ignites
        lighter = (arrays[f"helium.{name}"] for name in ("mass", "log_radius", "age"))
        heavier = columns[0] >= 0.5
        columns = [np.concatenate([a, b[heavier]]) for a, b in zip(lighter, columns, strict=True)]
    return Tracks(columns[0], arrays["log_teff"], columns[1].T, columns[2].T)


def dwarf_mass(teff: np.ndarray, age: np.ndarray) -> np.ndarray:
    """From the dwarf sequence, for a row of temperatures to each age in Gyr.

    A brown dwarf cools, so without an age its mass is −inf: below the sequence.
    """
    mass = np.where(teff > BROWN_DWARF_TEFF, dwarf_property("mass", teff), -np.inf)
    for row in np.flatnonzero(np.isfinite(age) & (teff <= BROWN_DWARF_TEFF).any(axis=1)):
        cooling = np.nan_to_num(substellar_mass(teff[row], age[row]), nan=-np.inf)
        mass[row] = np.where(teff[row] > BROWN_DWARF_TEFF, mass[row], cooling)
    return mass


def usual_radius(teff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dwarf sequence's radius, and the scatter in dex that measured dwarfs show about it."""
    scatter = np.interp(teff, [2500, 2900, 3400, 4000], [0.08, 0.14, 0.14, 0.1])
    return dwarf_property("radius", np.clip(teff, 700, 7200)), scatter


def radius_offset(teff: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """How far a radius lies from the dwarf sequence, in units of its scatter."""
    usual, scatter = usual_radius(teff)
    return np.log10(radius / usual) / scatter


def luminosity(teff: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """From σT⁴, since no grid covers all of a hot star's flux."""
    return radius**2 * (teff / SOLAR_TEFF) ** 4


def semi_major_axis(total_mass: np.ndarray, period_days: np.ndarray) -> np.ndarray:
    return np.cbrt(total_mass * (period_days / 365.25) ** 2)
