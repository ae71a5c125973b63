"""Ordinary stars of any size, behind any amount of dust."""

import numpy as np

from secondlight.sed.grids import bundled_grid
from secondlight.sed.masses import usual_radius
from secondlight.twobody.family import Family, cells, product
from secondlight.twobody.observation import correlated


def ordinary_stars() -> Family:
    """A and B stars borrow the white dwarfs' atmospheres of lowest gravity."""
    cool, hot = bundled_grid("dwarfs"), bundled_grid("da")
    # A size is a multiple of the main sequence's radius: dwarfs, then giants.
    teff, size = product(np.geomspace(2800, 25_000, 46), [1.3, 12])
    is_cool = teff <= 7000

    def light(matrix: np.ndarray) -> np.ndarray:
        flux = [g.interpolate(g.flux @ matrix, teff, np.full(len(teff), 5.0)) for g in (cool, hot)]
        return np.where(is_cool[:, None], *flux)

    radius = size * np.where(is_cool, usual_radius(teff)[0], 1.6 * teff / 7000)
    # M dwarfs are a family of their own.
    prior = np.where(is_cool, 1, 0.05) * np.where(size > 2, 0.3, np.where(teff > 4200, 1, 1e-3))
    return Family(
        "ordinary star",
        light,
        teff,
        prior,
        radius,
        radius_scatter=0.6,
        cell=cells((teff, 1), (size, 1)),
        scatter=scatter,
        usual_av=(0.3, 0.9),
    )


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """Gravity and metals move the Balmer jump, and a cool giant's bands differ from a dwarf's."""
    bands = np.interp(teff, [3200, 4200], [4, 1])
    lines = correlated(wavelength, 0.015, (0.36, 0.08), (0.42, 0.03), (0.55, 0.012), (0.9, 0.008))
    jump = np.outer(*2 * [np.interp(wavelength, [0.36, 0.4], [0.25, 0])])
    smooth = correlated(wavelength, 0.25, (0.15, 1), (0.23, 0.5), (0.35, 0.12), (0.55, 0.03))
    return bands**2 * lines + jump + smooth
