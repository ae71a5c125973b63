"""Hot subdwarfs, and hot white dwarfs that are far enough away to be much reddened."""

from dataclasses import replace

import numpy as np

from secondlight.sed.grids import Grid, bundled_grid
from secondlight.twobody.families.white_dwarf import temperatures
from secondlight.twobody.family import Family, bell, cells, interpolated, product
from secondlight.twobody.observation import correlated

# In R☉, each with its share: young white dwarfs, and on up to subdwarfs, which peak at 0.17.
RADII = {0.025: 0.3, 0.06: 0.1, 0.17: 0.5, 0.4: 0.1}


def hot_star(grid: Grid | None = None) -> Family:
    """They borrow the white dwarfs' atmospheres of lowest gravity."""
    models = grid or bundled_grid("da")
    teff = temperatures(models, min(18_000, models.teff.max() / 1.2), 120_000, step=0.05)
    teff, radius = product(teff, list(RADII))
    by_radius = np.array([RADII[value] for value in radius.tolist()])
    return Family(
        "hot star",
        interpolated(models, teff, np.full(len(teff), 7.0)),
        teff,
        by_radius * (bell(np.log(teff), np.log(30_000), 0.3) + 0.4),
        radius,
        radius_scatter=0.3,
        cell=cells((teff, 3), (radius, 1)),
        scatter=scatter,
        usual_av=(0.2, 0.7),
        grid=models,
    )


def subdwarfs(hot: Family) -> Family:
    """Pairs with the smaller ones are among the white dwarfs' pairs already."""
    return replace(hot, prior=np.where(hot.radius > 0.1, hot.prior, 1e-3 * hot.prior))


def obscured(hot: Family) -> Family:
    """Behind a magnitude or more of dust, whose law is then no longer the mean one."""

    def wider(wavelength: np.ndarray, teff: float) -> np.ndarray:
        return scatter(wavelength, teff) + correlated(
            wavelength, 0.2, (0.2, 0.3), (0.36, 0.08), (0.55, 0.03), (0.9, 0.04)
        )

    return replace(hot, name="reddened hot star", scatter=wider, usual_av=(1.2, 1.3))


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """A subdwarf's Balmer jump is deeper than the model's, and dust laws differ."""
    lines = correlated(
        wavelength, 0.015, (0.3, 0), (0.36, 0.04), (0.41, 0.03), (0.5, 0.01), (0.55, 0.003), (1, 0)
    )
    jump = np.outer(*2 * [np.interp(wavelength, [0.36, 0.39], [0.12, 0])])
    return lines + jump + correlated(wavelength, 0.25, (0.15, 0.15), (0.36, 0.03), (0.55, 0.008))
