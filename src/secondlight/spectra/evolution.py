"""The Baraffe et al. (2003) tracks of brown dwarfs and the lightest stars."""

from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.arrays import interpolation_weights
from secondlight.core.files import BUNDLED
from secondlight.spectra.spectral_types import dwarf_property


@cache
def _tracks() -> store.Arrays:
    return store.load(BUNDLED / "baraffe2003.npz", "table")[0]


def temperature(mass: np.ndarray, age: np.ndarray) -> np.ndarray:
    """In K, for M☉ and Gyr, interpolated in logs.

    Below the lightest track it is that track's, which at field ages is far colder than T9.
    """
    tracks = _tracks()
    ages = np.unique(tracks["age"])
    shares = interpolation_weights(np.log(age), np.log(ages)).T
    log_teff = np.zeros(len(mass))
    for share, isochrone in zip(shares, tracks["age"] == ages[:, None], strict=True):
        nodes, values = np.log([tracks["mass"][isochrone], tracks["temperature"][isochrone]])
        log_teff += share * np.interp(np.log(mass), nodes, values)
    return np.exp(log_teff)


def substellar_mass(teff: np.ndarray, age: float) -> np.ndarray:
    """The mass that has cooled to `teff` at this age; NaN beyond the tracks."""
    if not _tracks()["age"].min() <= age <= _tracks()["age"].max():
        return np.full(len(teff), np.nan)
    masses = np.geomspace(0.003, 0.1, 100)
    isochrone = np.maximum.accumulate(temperature(masses, np.full(len(masses), age)))
    return np.interp(teff, isochrone, masses, left=np.nan, right=np.nan)


def mass_at(teff: np.ndarray, age: np.ndarray) -> np.ndarray:
    """The same for many ages. Above the tracks it is the dwarf sequence's, and older than they go,
    the oldest isochrone's."""
    log_teff, log_ages, masses = _masses()
    place = np.interp(np.log(age), log_ages, np.arange(len(log_ages)))
    younger = place.astype(int).clip(max=len(log_ages) - 2)
    column = np.searchsorted(log_teff, np.log(teff)).clip(max=len(log_teff) - 1)
    low, high = masses[younger, column], masses[younger + 1, column]
    return low + (place - younger) * (high - low)


@cache
def _masses() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    teff = np.geomspace(300, 3500, 1000)
    ages = np.geomspace(0.001, 10, 41).clip(0.001, 10)
    masses = np.array([substellar_mass(teff, age) for age in ages])
    is_above = np.isnan(masses) & (teff > 2500)
    stellar = np.maximum(dwarf_property("mass", teff), 0.1)
    return np.log(teff), np.log(ages), np.where(is_above, stellar, masses)
