"""White dwarfs with helium atmospheres."""

import numpy as np

from secondlight.sed.grids import bundled_grid
from secondlight.twobody.families.white_dwarf import cool_continuum, temperatures, white_dwarfs
from secondlight.twobody.family import Family
from secondlight.twobody.observation import correlated


def helium() -> Family:
    """Gravity hardly changes their shape, so a cell holds half of all gravities."""
    grid = bundled_grid("db")
    teff = temperatures(grid, 3500, 60_000)
    return white_dwarfs("helium white dwarf", grid, "helium", teff, scatter, gravities_in_cell=6)


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """The lines of the grid are approximate, and most such stars hold a trace of hydrogen."""
    lines = np.interp(teff, [10_000, 15_000], [0.4, 1])
    rough = lines**2 * correlated(
        wavelength, 0.015, (0.3, 0), (0.38, 0.025), (0.5, 0.015), (0.7, 0.005), (0.75, 0)
    )
    smooth = correlated(wavelength, 0.25, (0.15, 0.2), (0.23, 0.07), (0.36, 0.02), (0.45, 0.005))
    cool = np.interp(teff, [4500, 6000, 7000], [2, 0.7, 0.1])
    return rough + smooth + cool**2 * cool_continuum(wavelength)
