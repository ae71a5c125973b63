"""White dwarfs with hydrogen atmospheres."""

import numpy as np

from secondlight.sed.grids import Grid, bundled_grid
from secondlight.twobody.families.white_dwarf import cool_continuum, temperatures, white_dwarfs
from secondlight.twobody.family import Family
from secondlight.twobody.observation import correlated


def hydrogen(grid: Grid | None = None) -> Family:
    """A user's `grid` takes the place of the bundled one, and may be of any atmosphere."""
    models = grid or bundled_grid("da")
    teff = temperatures(models, 3000, 140_000)
    return white_dwarfs("white dwarf", models, "" if grid else "hydrogen", teff, scatter)


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """Balmer lines and the ultraviolet are modelled worst. So is the coolest stars' continuum."""
    lines = correlated(
        wavelength, 0.015, (0.3, 0), (0.36, 0.02), (0.41, 0.02), (0.5, 0.008), (0.55, 0)
    )
    ultraviolet = np.interp(teff, [7000, 11_000, 14_000], [0.5, 0.15, 0.05])
    smooth = correlated(
        wavelength, 0.25, (0.15, ultraviolet), (0.23, ultraviolet / 3), (0.36, 0.01), (0.45, 0.003)
    )
    cool = np.interp(teff, [4000, 5000, 6000], [2, 1, 0.1])
    return lines + smooth + cool**2 * cool_continuum(wavelength)
