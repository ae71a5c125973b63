"""Cool dwarfs from F to L: as companions, and on their own."""

from dataclasses import replace
from functools import partial

import numpy as np

from secondlight.sed.grids import Grid, bundled_grid
from secondlight.sed.masses import usual_radius
from secondlight.twobody.family import Family, bell, cells, interpolated
from secondlight.twobody.observation import correlated

STEP = 0.018  # in ln T; about a third of an M subtype
UNCORRECTED = 1.6  # how much further real dwarfs lie from a grid that was not bent to them


def companions(grid: Grid | None = None) -> Family:
    """Mid-M dwarfs, as in SDSS's pairs, and twice as many later ones, as in pairs that pass for
    single white dwarfs. A user's `grid` is taken as it is."""
    models = grid or bundled_grid("dwarfs")
    low, high = max(1200, models.teff.min()), min(7000, models.teff.max())
    teff = np.geomspace(low, high, int(np.log(high / low) / STEP) + 2)
    radius, dex = usual_radius(teff)
    return Family(
        "dwarf",
        interpolated(models, teff, np.where(teff < 4000, 5.0, 4.5)),
        teff,
        bell(np.log(teff), np.log(3200), 0.09) + 2 * bell(np.log(teff), np.log(2600), 0.13) + 0.8,
        radius,
        np.log(10) * dex,
        cells((teff, 3)),
        partial(scatter, size=UNCORRECTED if grid else 1.0),
        teff_doubt=0.03,
        grid=models,
    )


def bright_companions(grid: Grid | None = None) -> Family:
    """Those that can show beside a hot subdwarf."""
    family = companions(grid)
    return replace(family, prior=bell(np.log(family.teff), np.log(5200), 0.22) + 0.05)


def lone_dwarfs(grid: Grid | None = None) -> Family:
    family = companions(grid)
    return replace(family, prior=np.where(family.teff < 2400, 0.2, 1.0), usual_av=(0.1, 0.25))


def scatter(wavelength: np.ndarray, teff: float, size: float) -> np.ndarray:
    """Metals and age move the optical, most in late dwarfs. A chromosphere can be many times the
    usual."""
    coolness = size * np.interp(teff, [2200, 2900, 3600, 4500], [1.6, 1, 0.7, 0.35])
    sizes = (0.35, 0.3), (0.5, 0.14), (0.65, 0.08), (0.85, 0.03), (2.2, 0.035), (4.6, 0.06)
    smooth = correlated(wavelength, 0.25, *sizes)
    rough = correlated(
        wavelength, 0.02, (0.35, 0.2), (0.5, 0.08), (0.7, 0.05), (0.85, 0.035), (1.2, 0.02)
    )
    active = correlated(wavelength, 0.3, (0.15, 3), (0.23, 2), (0.36, 0.14), (0.42, 0))
    return coolness**2 * (smooth + rough) + active
